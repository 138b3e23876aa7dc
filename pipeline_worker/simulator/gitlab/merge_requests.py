"""Routes about merge requests: reading, opening, approving and merging."""

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import at_least
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.gitlab import quick_actions, shapes
from pipeline_worker.simulator.gitlab.access import PROJECT, GitLabCall, flag, matching, required
from pipeline_worker.simulator.gitlab.issues import check_lengths, listed, relabel
from pipeline_worker.simulator.gitlab.projects import find_commit
from pipeline_worker.simulator.markup import split_quick_actions
from pipeline_worker.simulator.routing import Answer, Json, Refusal, Routes, only

routes = Routes(PROJECT)
ONE = "/merge_requests/{#iid}"


def find_change(call: GitLabCall) -> Change:
    return only(
        (change for change in call.repo.changes if change.number == call.number("iid")), "404 Not found"
    )


def _shape(change: Change) -> Json:
    return shapes.merge_request(change, checked=change.take_read())


@routes.on("GET /merge_requests")
async def list_merge_requests(call: GitLabCall) -> list[Json]:
    shaped = [shapes.short_merge_request(change) for change in listed(call, call.repo.changes)]
    return list(call.page(matching(call, shaped, "source_branch", "target_branch", "source_project_id")))


@routes.on("GET /repository/commits/{sha}/merge_requests")
async def list_for_commit(call: GitLabCall) -> list[Json]:
    commit = await find_commit(call, call.path["sha"])
    found = [shapes.short_merge_request(c) for c in call.repo.changes if commit in c.revision.commits]
    return list(call.page(matching(call, found, "state")))


@routes.on("POST /merge_requests", "write", "open_change")
async def create(call: GitLabCall) -> Answer:
    repo, branch, target = call.repo, required(call, "source_branch"), required(call, "target_branch")
    check_lengths(call)
    title, draft = shapes.split_draft(required(call, "title"))
    description, commands = split_quick_actions(call.body.get("description") or "")
    for name, value in (("source_branch", branch), ("target_branch", target)):
        if value not in repo.branches:
            raise Refusal(400, {name: ["does not exist"]})
    if branch == target:
        raise Refusal(400, ["You can't use same project/branch for source and target"])
    async with repo.proposing:
        for other in call.forge.open_changes:
            if (other.source, other.branch, other.target) == (repo, branch, target):
                words = f"Another open merge request already exists for this source branch: !{other.number}"
                raise Refusal(409, [words])
        change = await repo.propose(call.user, repo, branch, target, title, description, draft)
    await relabel(call, change)
    await quick_actions.run(change, call.user, commands)
    return Answer(shapes.merge_request(change, checked=False), 201)


@routes.on(f"GET {ONE}", action="change")
async def get(call: GitLabCall) -> Json:
    return _shape(find_change(call))


@routes.on(f"PUT {ONE}", "write", "edit_change")
async def update(call: GitLabCall) -> Json:
    change, body = find_change(call), call.body
    check_lengths(call)
    if body.get("target_branch", change.target) not in call.repo.branches:
        raise Refusal(400, {"target_branch": ["does not exist"]})
    title, draft = shapes.split_draft(body.get("title", shapes.title(change)))
    description, commands = split_quick_actions(body.get("description") or "")
    await change.edit(call.user, title=title, description=description if "description" in body else None)
    await change.set_draft(call.user, draft)
    await relabel(call, change)
    if body.get("target_branch", change.target) != change.target:
        await change.retarget(call.user, body["target_branch"])
    if "state_event" in body:
        await (change.close if body["state_event"] == "close" else change.reopen)(call.user)
    await quick_actions.run(change, call.user, commands)
    return _shape(change)


@routes.on(f"GET {ONE}/commits")
async def list_commits(call: GitLabCall) -> list[Json]:
    return [shapes.commit(call.repo, c) for c in call.page(find_change(call).revision.commits[::-1])]


@routes.on(f"GET {ONE}/diffs")
async def list_diffs(call: GitLabCall) -> list[Json]:
    return [
        {
            "old_path": file.old_path,
            "new_path": file.path,
            "a_mode": file.old_mode,
            "b_mode": file.mode,
            "diff": f"{file.patch}\n" if file.patch else "",
            "new_file": file.status == "A",
            "renamed_file": file.status == "R",
            "deleted_file": file.status == "D",
        }
        for file in call.page(find_change(call).revision.files[: shapes.MOST_FILES])
    ]


@routes.on(f"GET {ONE}/pipelines", action="ci")
async def list_pipelines(call: GitLabCall) -> list[Json]:
    return [shapes.short_pipeline(run) for run in call.page(find_change(call).all_pipelines[::-1])]


@routes.on(f"GET {ONE}/approvals")
async def get_approvals(call: GitLabCall) -> Json:
    change = find_change(call)
    approvers = [approval.user for approval in change.approvals]
    return {
        "approved": bool(approvers),
        "approved_by": [{"user": shapes.user(call.forge, account)} for account in approvers],
        "user_has_approved": call.user in approvers,
        "user_can_approve": _may_approve(call, change),
    }


def _may_approve(call: GitLabCall, change: Change) -> bool:
    barred = call.user == change.author and not call.forge.options.authors_approve
    again = call.user in [approval.user for approval in change.approvals]
    return at_least(call.repo.role(call.user), "write") and change.state == "open" and not (barred or again)


def _check_head(call: GitLabCall, change: Change) -> None:
    if (call.body.get("sha") or change.head) != change.head:
        raise Refusal(409, f"SHA does not match HEAD of source branch: {change.head}")


@routes.on(f"POST {ONE}/approve", action="approve")
async def approve(call: GitLabCall) -> Answer:
    change = find_change(call)
    _check_head(call, change)
    if not _may_approve(call, change):
        raise Refusal(401)
    await change.approve(call.user)
    return Answer(await get_approvals(call), 201)


@routes.on(f"POST {ONE}/unapprove", action="unapprove")
async def unapprove(call: GitLabCall) -> Answer:
    if not await quick_actions.unapprove(find_change(call), call.user):
        raise Refusal(404)
    return Answer(await get_approvals(call), 201)


def _mergeable_by_caller(call: GitLabCall) -> Change:
    change = find_change(call)
    if not quick_actions.may_merge(change, call.user):
        raise Refusal(401)
    return change


def _waits(call: GitLabCall, change: Change) -> bool:
    """Whether the merge is to be put off. It is a 405 if it can neither happen nor wait."""
    reason = merging.obstacle(change)
    automatic = any(
        flag(call, name) for name in ("auto_merge", "merge_when_pipeline_succeeds", "when_pipeline_succeeds")
    )
    hopeless = reason in ("closed", "conflict") or change.unchecked_reads > 0
    if hopeless or (automatic and change.ci_state in ("failed", "cancelled")) or (reason and not automatic):
        raise Refusal(405)
    _check_head(call, change)
    return automatic and (reason is not None or change.ci_state not in ("passed", "none"))


@routes.on(f"PUT {ONE}/merge", action="merge")
async def merge(call: GitLabCall) -> Json:
    change = _mergeable_by_caller(call)
    method: merging.Method = "merge" if "merge" in call.repo.merge_methods else "rebase"
    method = "squash" if flag(call, "squash") and "squash" in call.repo.merge_methods else method
    if _waits(call, change):
        await merging.schedule(change, call.user, method)
    else:
        await change.merge(call.user, method)
    return _shape(change)


@routes.on(f"POST {ONE}/cancel_merge_when_pipeline_succeeds")
async def cancel_merge(call: GitLabCall) -> Answer:
    change = _mergeable_by_caller(call)
    if not change.auto_merge and not change.queued:
        raise Refusal(406, "Can't cancel the automatic merge")
    merging.withdraw(change, call.user)
    return Answer({"status": "success"}, 201)


def _car(change: Change) -> Json:
    run = shapes.head_pipeline(change)
    return {
        "id": change.id,
        "merge_request": shapes.short_merge_request(change),
        "pipeline": shapes.short_pipeline(run) if run else None,
        "target_branch": change.target,
        "status": "merged" if change.merged else "fresh",
    }


@routes.on(f"GET /merge_trains{ONE}")
async def get_car(call: GitLabCall) -> Json:
    change = find_change(call)
    # A car outlives its merge.
    if not change.queued and not (change.merged and any(p.kind == "queue" for p in change.all_pipelines)):
        raise Refusal(404, "404 Merge Train Not Found")
    return _car(change)


@routes.on(f"POST /merge_trains{ONE}", action="merge")
async def join_train(call: GitLabCall) -> Answer:
    change = _mergeable_by_caller(call)
    if not merging.has_queue(change) or change.queued:
        raise Refusal(400, "Failed to merge")
    if _waits(call, change):
        await merging.schedule(change, call.user, "merge")
    else:
        await change.enqueue(call.user)
    return Answer([_car(car) for car in call.repo.queue], 202 if change.auto_merge else 201)
