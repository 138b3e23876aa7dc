"""The only way that a commit of ours reaches a branch, and all that can stand in its way."""

import asyncio
from collections.abc import Collection

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Superseded
from pipeline_worker.guard import Verdict
from pipeline_worker.model import Value
from pipeline_worker.settings.patterns import touches
from pipeline_worker.text.markdown import code
from workers.context import Context
from workers.steps.gate import GATE_SECONDS, MAX_SHOWN_CHARS, Offer, consent_to, open_offer
from workers.steps.guard import findings_list, inspect
from workers.values import Draft, Head, Invited, Status


class Suggesting(Value):
    """Patches wait for `apply`."""

    reason: str


class NewBranch(Value):
    """The commit starts this branch, and the run's own branch stays as it is."""

    name: str


class Pushed(Value):
    commit: str
    draft: Draft
    called_out: str = ""
    """What the guard let pass, but wants people to see."""


@action("push", "pushed", "withheld", "nothing")
async def push(context: Context, arguments: Arguments) -> Done | Wait:
    draft = context.draft
    if draft is None:
        return Done("nothing")
    actual, verdict, barrier, signed = await asyncio.gather(
        _where_branch_is(context),
        inspect(context, draft),
        why_not_push(context, draft.files),
        _must_sign(context),
    )
    if actual == context.head:  # otherwise an earlier try has landed
        if obstacle := await _obstacle(context, draft, verdict, barrier):
            return obstacle
        if context.repository.shadow:
            return await _pretend(context, draft)
        try:
            actual = await _send(context, draft, signed)
        except Superseded:
            # When an answer is lost, the transport may send the push again and find the branch moved: by us.
            if (actual := await _where_branch_is(context)) == context.head:
                raise
    pushed = Pushed(actual, draft, findings_list(verdict.notes))
    if context.latest(NewBranch):
        return Done("pushed", pushed, note=f"Pushed {actual[:7]} to a new branch.")
    if context.request or context.note(Invited) == Invited(draft.base):
        context.keep(Invited(actual))
    return Done("pushed", pushed, Head(actual), note=f"Pushed {actual[:7]}: {draft.summary}")


async def _where_branch_is(context: Context) -> str:
    """At `head` or at our draft. A new branch may start from a commit that its target has left behind."""
    if new := context.latest(NewBranch):
        branch = await context.forge.branch(new.name)
        return branch.head if branch and await context.is_draft(branch.head) else context.head
    return await context.confirm_head()


async def why_not_push(context: Context, files: Collection[str] = ()) -> str:
    """Why not even a person's word would let us push."""
    forge = context.forge
    if touches(forge.dialect.unwritable, files):
        return f"it changes workflow files, which {forge.dialect.name} does not let me write"
    if context.fork:
        return "the branch is in a fork"
    name = new.name if (new := context.latest(NewBranch)) else context.subject.branch
    branch, default, queued = await asyncio.gather(
        forge.branch(name), forge.default_branch(), _is_queued(context)
    )
    if queued:
        raise NeedsPerson("This is queued to be merged, and a push would take it out. I have pushed nothing.")
    if name == default or (branch and branch.protected):
        return f"I never push to a default or protected branch, and {code(name)} is one"
    return ""


async def _is_queued(context: Context) -> bool:
    return context.subject.number is not None and await context.forge.is_queued(context.change)


async def _must_sign(context: Context) -> bool:
    if context.config.commit.signed != "auto":
        return context.config.commit.signed == "always"
    target = context.change.target if context.subject.number else context.subject.branch
    return await context.forge.requires_signed_commits(target)


async def _obstacle(context: Context, draft: Draft, verdict: Verdict, barrier: str) -> Done | Wait | None:
    held = f"\n\n{findings_list(verdict.holds)}" if verdict.holds else ""
    if verdict.secret:
        status = Status(f"**I have dropped my patch, because it holds what looks like a secret.**{held}")
        return Done("withheld", status, note="Dropped a patch that holds a secret.")
    if barrier:
        warning = f" My guard also objects to it:{held}" if held else ""
        status = Status(
            f"**I have a patch, but cannot push it:** {barrier}. You can apply it yourself.{warning}",
            draft.patch,
        )
        return Done("withheld", status, note=f"Showed a patch, as {barrier}.")
    consent, suggesting = consent_to(context.root, draft.patch), context.latest(Suggesting)
    if held and not (consent and consent.verb == "allow"):
        headline = f"**My guard has held this patch, and I have pushed nothing.**{held}"
        if (
            context.subject.number is None
            or len(await context.services.records.blob(draft.patch)) > MAX_SHOWN_CHARS
        ):
            status = Status(f"{headline}\n\nI cannot show it whole, so it cannot be allowed.")
            return Done("withheld", status, note="Dropped a held patch that could not be shown.")
        return _wait_for(context, Offer(draft.patch, "allow"), headline)
    if suggesting and not consent:
        return _wait_for(
            context, Offer(draft.patch, "apply"), f"**I have a patch to suggest**, since {suggesting.reason}."
        )
    return None


def _wait_for(context: Context, offer: Offer, headline: str) -> Done | Wait:
    deadline = context.run.since + GATE_SECONDS
    if context.now() >= deadline:
        status = Status(
            f"**I have dropped my patch**, as nobody said `{offer.verb}` in a week. Ask again for another."
        )
        return Done("withheld", status, note="Dropped a patch after a week.")
    if open_offer(context.root) == offer:
        return Wait(deadline)
    status = Status(
        f"{headline}\n\nA maintainer can comment `@pipeline-worker {offer.verb}` to push exactly this patch.",
        offer.patch,
    )
    return Wait(
        deadline, offer, status, note=f"Waiting for a maintainer to {offer.verb} patch {offer.patch[:12]}."
    )


async def _pretend(context: Context, draft: Draft) -> Done:
    patch = (await context.services.records.blob(draft.patch)).decode(errors="replace")
    text = f"Would push:\n{draft.message}\n{patch[:MAX_SHOWN_CHARS]}"
    await context.services.journal.add("shadow", context.subject.repo, context.subject.number, text)
    return Done("withheld", Status(f"**Shadow mode:** I would have pushed {code(draft.summary)}."))


async def _send(context: Context, draft: Draft, signed: bool) -> str:
    clone, new = await context.code.clone(), context.latest(NewBranch)
    branch = new.name if new else context.subject.branch
    if not signed:
        await clone.push(draft.commit, branch, None if new else draft.base)
        return draft.commit
    if draft.merges:
        raise NeedsPerson(
            "This repository requires signed commits, and the forge cannot sign a merge for me."
        )
    if new:
        await clone.push(draft.base, branch, None)
    return await context.forge.commit_signed(
        branch, draft.base, draft.message, await clone.edits(draft.base, draft.commit)
    )
