"""Pushes a run's commits to a work branch, and opens the one change for it."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace
from pydantic import Field

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Superseded
from pipeline_worker.git.clone import Clone, LogEntry
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.model import Value
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import code, link
from workers.context import Context
from workers.custom.templates import Template, render
from workers.steps.guard import findings_list, inspect
from workers.steps.push import Pushed, held_back, must_sign, send, why_not_push
from workers.values import Draft


class Proposal(Value):
    """A change to open, for the branch that the run set out from."""

    branch: str
    title: str
    description: str = ""
    labels: tuple[str, ...] = ()
    draft: bool = False
    closes: int | None = None
    unlabel: tuple[str, ...] = ()
    """Labels to take off a change that is open already."""
    stamp: str = ""
    """Words that only this description has. An open change that lacks them has it added to its own."""


class Opened(Value):
    number: int
    url: str
    branch: str
    commit: str
    """Our last commit on the branch."""
    source: str
    """The draft's commit, which has the same files. The forge chooses the id of one that it signs."""


class ProposalArguments(Arguments):
    branch: Template = Field("", description="The work branch. By default, one named after the run.")
    title: Template = Field("", description="By default, the subject of the last commit.")
    description: Template = Field("", description="Markdown.")
    labels: tuple[str, ...] = Field((), description="To put on the change.")
    draft: bool = Field(False, description="Open it as a draft.")


@action("open-change", "opened", "withheld", "nothing")
async def open_change(context: Context, arguments: ProposalArguments) -> Done | Wait:
    """Pushes the run's commits to a work branch, past the guard, and opens or finds its change."""
    proposal, draft = await _proposal(context, arguments), context.draft
    require_work_branch(context, proposal.branch)
    if draft is None:
        branch = await context.forge.branch(proposal.branch)
        if branch and branch.head == context.head != await context.code.base():
            return await _open(context, proposal, context.head)
        return Done("nothing", note="There is no commit to propose.")
    verdict, barrier, signed, (at, unsent) = await asyncio.gather(
        inspect(context, draft),
        why_not_push(context, draft.files, proposal.branch),
        must_sign(context),
        _progress(context, draft, proposal.branch),
    )
    # A barrier counts even with nothing left to push: no change is ever opened from a protected branch.
    if (unsent or barrier) and (obstacle := await held_back(context, draft, verdict, barrier)):
        return obstacle
    if unsent:
        try:
            at = await _send(context, draft, proposal.branch, at, unsent, signed)
        except Superseded:
            # The branch moved: by a person, which this raises, or by our own push whose answer was lost.
            at, unsent = await _progress(context, draft, proposal.branch)
            at = await _send(context, draft, proposal.branch, at, unsent, signed) if unsent else at
    commit = at or draft.commit
    return await _open(context, proposal, commit, Pushed(commit, draft, findings_list(verdict.notes)))


def require_work_branch(context: Context, name: str) -> None:
    branch_ref(name)
    if name == context.subject.branch:
        raise NeedsPerson(f"The work branch must differ from {code(name)}, which it is to be merged into.")


async def _proposal(context: Context, arguments: ProposalArguments) -> Proposal:
    title = context.draft.message.partition("\n")[0] if context.draft else context.root.workflow.name
    usual = Proposal(f"pipeline-worker/run-{context.root.id[:8]}", title)
    given = arguments.model_dump(exclude_defaults=True)
    given |= {key: await render(context, text) for key, text in given.items() if isinstance(text, str)}
    return replace(context.latest(Proposal) or usual, **given)


async def _progress(context: Context, draft: Draft, name: str) -> tuple[str | None, Sequence[LogEntry]]:
    """Where our work on the branch ends, if there is a branch, and the draft's commits that it lacks."""
    clone, branch = await asyncio.gather(context.code.clone(), context.forge.branch(name))
    if branch is None:
        return None, await clone.log(draft.base, draft.commit)
    if await clone.is_ancestor(branch.head, draft.commit):
        passed = await clone.is_ancestor(branch.head, draft.base)
        return branch.head, await clone.log(draft.base if passed else branch.head, draft.commit)
    if await clone.is_ancestor(draft.commit, branch.head):
        return draft.commit, ()
    last = next((one for one in reversed(context.all(Opened)) if one.branch == name), None)
    stack = await clone.log(draft.base, draft.commit)
    sent = next((count for count, one in enumerate(stack, 1) if last and one.sha == last.source), 0)
    if last and last.commit == branch.head:
        return branch.head, stack[sent:]
    if await clone.is_ancestor(last.commit if last else draft.base, branch.head):
        # Signed or replayed commits have ids of their own, so they are known by their files.
        for count in range(len(stack), sent, -1):
            if await _same_files(clone, stack[count - 1].sha, branch.head):
                return branch.head, stack[count:]
    raise NeedsPerson(
        f"The branch {code(name)} has commits that my work does not build on, and I never push over "
        "anybody's. Move them to another branch and delete this one, or stop this run and start again."
    )


async def _same_files(clone: Clone, one: str, other: str) -> bool:
    return await clone.tree(one) == await clone.tree(other)


async def _send(
    context: Context, draft: Draft, name: str, at: str | None, unsent: Sequence[LogEntry], signed: bool
) -> str:
    clone = await context.code.clone()
    if draft.merges or (not signed and (at is None or await clone.is_ancestor(at, draft.commit))):
        return await send(context, draft, name, at, signed=signed)
    # One by one, so that each keeps its own message.
    parent = draft.base if at is None or await clone.is_ancestor(at, draft.base) else at
    identity = await context.forge.identity()
    for entry in unsent:
        if not await _same_files(clone, parent, entry.sha):
            commit = await clone.commit(entry.sha, [parent], entry.message, identity)
            step = Draft(parent, commit, message=f"{entry.message}\n")
            at = parent = await send(context, step, name, at, signed=signed)
    return parent


async def _open(context: Context, proposal: Proposal, commit: str, *outputs: Value) -> Done:
    forge = context.forge
    change = await context.writes.ensure_change(
        proposal.branch,
        context.subject.branch,
        proposal.title,
        proposal.description,
        draft=proposal.draft,
        labels=proposal.labels,
        closes=proposal.closes,
    )
    if proposal.stamp not in change.description:
        await context.writes.append_to_change(change, "proposal", proposal.description)
    if stale := [label for label in proposal.unlabel if label in change.labels]:
        await forge.relabel(change.number, remove=stale)
    source = context.draft.commit if context.draft else commit
    opened = Opened(change.number, change.url, proposal.branch, commit, source)
    name = forge.dialect.reference(change.number)
    status = Status(f"**Pushed {commit[:7]}** to {code(proposal.branch)}, for {link(name, change.url)}.")
    note = f"Pushed {commit[:7]} to {proposal.branch}: {change.url}"
    return Done("opened", opened, *outputs, status, note=note)
