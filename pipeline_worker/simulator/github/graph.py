"""GitHub's GraphQL endpoint and its mutations."""

import base64
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.conversation import Comment, Review, Thread
from pipeline_worker.simulator.github import access, nodes
from pipeline_worker.simulator.github.access import GitHubCall
from pipeline_worker.simulator.github.issues import checked_text
from pipeline_worker.simulator.github.pulls import OBSTACLES, checked_method
from pipeline_worker.simulator.gitstore import Entry
from pipeline_worker.simulator.graph import answer_graphql
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json, Refusal, Routes

routes = Routes("/api/graphql")
Mutation = Callable[[GitHubCall, Json], Awaitable[Json]]


async def _reply(call: GitHubCall, given: Json) -> Json:
    thread = nodes.find(call, given["pullRequestReviewThreadId"], Thread, needs="pull_requests:write")
    comment = await thread.reply(call.user, checked_text(given["body"], "PullRequestReviewComment"))
    return {"comment": nodes.comment(call, comment)}


async def _react(call: GitHubCall, given: Json) -> Json:
    kinds: tuple[Any, ...] = (Comment, Review)
    subject = nodes.find(call, given["subjectId"], *kinds, needs="issues|pull_requests:write")
    comment = subject.summary if isinstance(subject, Review) else subject
    content = {"THUMBS_UP": "+1", "THUMBS_DOWN": "-1"}.get(given["content"], given["content"].lower())
    if comment and (call.user, content) not in comment.reactions:
        comment.reactions.append((call.user, content))
    return {}


async def _resolve(call: GitHubCall, given: Json, *, resolved: bool = True) -> Json:
    thread = nodes.find(call, given["threadId"], Thread, needs="contents:write")
    await thread.resolve(call.user, resolved)
    return {"thread": nodes.thread(call, thread)}


def _pull(call: GitHubCall, given: Json) -> Change:
    change = nodes.find(call, given.get("pullRequestId") or given["id"], Change, needs="contents:write")
    if (given.get("expectedHeadOid") or change.head) != change.head:
        raise Refusal(422, "Head branch was modified. Review and try the merge again.")
    return change


async def _enable_auto_merge(call: GitHubCall, given: Json) -> Json:
    change = _pull(call, given)
    reason, queue = merging.obstacle(change), merging.has_queue(change)
    if reason in ("closed", "draft"):
        raise Refusal(422, f"Pull request is {'closed' if reason == 'closed' else 'a draft'}")
    if not change.repo.allow_auto_merge:
        raise Refusal(422, "Auto merge is not allowed for this repository")
    if reason is None and not queue:
        status = "clean" if change.ci_state in ("passed", "none") else "unstable"
        raise Refusal(422, f"Pull request is in {status} status")
    method = "merge" if queue else checked_method(change, (given["mergeMethod"] or "merge").lower())
    await merging.schedule(change, call.user, method)
    await merging.advance(change)
    return {"pullRequest": nodes.pull(call, change)}


async def _disable_auto_merge(call: GitHubCall, given: Json) -> Json:
    change = _pull(call, given)
    if not change.auto_merge:
        raise Refusal(422, "Can't disable auto-merge for this pull request.")
    merging.cancel_auto_merge(change, call.user)
    return {"pullRequest": nodes.pull(call, change)}


async def _enqueue(call: GitHubCall, given: Json) -> Json:
    change = _pull(call, given)
    if not merging.has_queue(change):
        raise Refusal(422, f"No merge queue found for branch '{change.target}'")
    if change.queued:
        raise Refusal(422, "Pull request is already in the queue")
    if reason := merging.obstacle(change):
        raise Refusal(422, OBSTACLES[reason])
    await change.enqueue(call.user)
    return {"mergeQueueEntry": nodes.queue_entry(change)}


async def _dequeue(call: GitHubCall, given: Json) -> Json:
    merging.withdraw(_pull(call, given), call.user)
    return {}


async def _set_draft(call: GitHubCall, given: Json, *, draft: bool) -> Json:
    await _pull(call, given).set_draft(call.user, draft)
    return {}


async def _edits(repo: Repository, parent: str, changes: Json) -> dict[str, Entry | None]:
    files: dict[str, Entry | None] = {}
    for deletion in changes.get("deletions") or ():
        if not await repo.git.entry(parent, deletion["path"]):
            raise Refusal(422, f"A path was requested for deletion which does not exist as of {parent}")
        files[deletion["path"]] = None
    for addition in changes.get("additions") or ():
        mode, _ = await repo.git.entry(parent, addition["path"]) or ("", "")
        try:
            content = base64.b64decode(addition["contents"], validate=True)
        except ValueError:
            raise Refusal(422, "Invalid Base64") from None
        files[addition["path"]] = Entry(content, "100755" if mode == "100755" else "100644")
    return files


async def _commit(call: GitHubCall, given: Json) -> Json:
    repo = nodes.find_repository(call, given["branch"].get("repositoryNameWithOwner") or "")
    access.require(call, repo, "contents:write")
    branch, parent = (
        (given["branch"].get("branchName") or "").removeprefix("refs/heads/"),
        given["expectedHeadOid"],
    )
    stale = Refusal(409, f'Expected branch to point to "{parent}" but it did not.  Pull and try again.')
    if branch not in repo.branches:
        raise Refusal(404, f"Could not resolve to a Ref with the name '{branch}'.")
    if repo.head(branch) != parent:
        raise stale
    message = "\n\n".join(filter(None, [given["message"]["headline"], given["message"].get("body")]))
    sha = await repo.git.commit(
        call.user, message, [parent], await _edits(repo, parent, given.get("fileChanges") or {})
    )
    call.forge.signed.add(sha)
    if words := await call.forge.push_refusal(
        repo, call.user, branch, await repo.git.log(sha, parent), call.token
    ):
        raise Refusal(403, words)
    if repo.branches.get(branch) != parent:
        raise stale
    await repo.move_branch(call.user, branch, sha)
    return {"commit": nodes.commit(repo, sha)}


MUTATIONS: dict[str, Mutation] = {
    "addPullRequestReviewThreadReply": _reply,
    "addReaction": _react,
    "convertPullRequestToDraft": partial(_set_draft, draft=True),
    "createCommitOnBranch": _commit,
    "dequeuePullRequest": _dequeue,
    "disablePullRequestAutoMerge": _disable_auto_merge,
    "enablePullRequestAutoMerge": _enable_auto_merge,
    "enqueuePullRequest": _enqueue,
    "markPullRequestReadyForReview": partial(_set_draft, draft=False),
    "resolveReviewThread": _resolve,
    "unresolveReviewThread": partial(_resolve, resolved=False),
}


@routes.on("POST")
async def graphql(call: GitHubCall) -> Json:
    def field(mutation: Mutation) -> Callable[..., Awaitable[Json]]:
        return lambda _, input: mutation(call, input)

    def repository(_: object, owner: str, name: str, **__: bool) -> Json:
        return nodes.repository(call, nodes.find_repository(call, f"{owner}/{name}"))

    queries: Json = {"repository": repository, "node": lambda _, id: nodes.node(call, id)}
    return await answer_graphql(
        call, queries | {name: field(mutation) for name, mutation in MUTATIONS.items()}
    )
