"""The only way that a commit of ours reaches a branch, and all that can stand in its way."""

import asyncio
from collections.abc import Collection

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Superseded
from pipeline_worker.guard import Verdict
from pipeline_worker.model import Value
from pipeline_worker.settings.patterns import touches
from pipeline_worker.standing import Offer, consent_to, open_offer
from pipeline_worker.text.markdown import code
from workers.context import Context
from workers.steps import messages
from workers.steps.gate import GATE_SECONDS
from workers.steps.guard import findings_list, inspect
from workers.steps.patches import MAX_SHOWN_CHARS, legible, why_unreadable
from workers.values import Draft, Head, Invited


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
        must_sign(context),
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
    note = f"Pushed {actual[:7]}: {draft.summary}"
    return Done("pushed", pushed, Head(actual), messages.pushed(actual), note=note)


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
        forge.branch(name), forge.default_branch(), is_queued(context)
    )
    if queued:
        raise NeedsPerson(messages.QUEUED)
    if name == default or (branch and branch.protected):
        return f"I never push to a default or protected branch, and {code(name)} is one"
    return ""


async def is_queued(context: Context) -> bool:
    return context.subject.number is not None and await context.forge.is_queued(context.change)


async def must_sign(context: Context) -> bool:
    if context.config.commit.signed != "auto":
        return context.config.commit.signed == "always"
    target = context.change.target if context.subject.number else context.subject.branch
    return await context.forge.requires_signed_commits(target)


async def _obstacle(context: Context, draft: Draft, verdict: Verdict, barrier: str) -> Done | Wait | None:
    objections = findings_list(verdict.holds)
    if verdict.secret:
        return Done(
            "withheld", messages.holds_secret(objections), note="Dropped a patch that holds a secret."
        )
    if barrier:
        status = messages.cannot_push(barrier, objections, draft.patch)
        return Done("withheld", status, note=f"Showed a patch, as {barrier}.")
    consent, suggesting = consent_to(context.root, draft.patch), context.latest(Suggesting)
    if consent and consent.denied:
        return Done("withheld", messages.denied(consent.login), note="Dropped a patch that was denied.")
    if objections and not (consent and consent.verb == "allow"):
        return await _wait_for(context, Offer(draft.patch, "allow"), messages.held(objections))
    if suggesting and not consent:
        return await _wait_for(context, Offer(draft.patch, "apply"), messages.suggested(suggesting.reason))
    return None


async def _wait_for(context: Context, offer: Offer, headline: str) -> Done | Wait:
    deadline = context.run.since + GATE_SECONDS
    if context.now() >= deadline:
        return Done("withheld", messages.expired(offer.verb), note="Dropped a patch after a week.")
    if open_offer(context.root) == offer:
        return Wait(deadline)
    if not (context.subject.number or context.subject.apart):
        why = "a branch has no thread to show it in"
    else:
        why = await asyncio.to_thread(why_unreadable, await context.services.records.blob(offer.digest))
    if why:
        status = messages.cannot_offer(headline, offer.verb, why)
        return Done("withheld", status, note=f"Dropped a patch that needs `{offer.verb}`, as {why}.")
    note = f"Waiting for a maintainer to {offer.verb} patch {offer.digest[:12]}."
    return Wait(deadline, offer, messages.offered(headline, offer.verb, offer.digest), note=note)


async def _pretend(context: Context, draft: Draft) -> Done:
    patch = legible(await context.services.records.blob(draft.patch))
    text = f"Would push:\n{draft.message}\n{patch[:MAX_SHOWN_CHARS]}"
    await context.services.journal.add("shadow", context.subject, text)
    return Done("withheld", messages.would_push(draft.summary))


async def _send(context: Context, draft: Draft, signed: bool) -> str:
    clone, new = await context.code.clone(), context.latest(NewBranch)
    branch = new.name if new else context.subject.branch
    if not signed:
        await clone.push(draft.commit, branch, None if new else draft.base)
        return draft.commit
    if draft.merges:
        raise NeedsPerson(f"I cannot push my merge: {messages.UNSIGNED_MERGE}.")
    if new:
        await clone.push(draft.base, branch, None)
    return await context.forge.commit_signed(
        branch, draft.base, draft.message, await clone.edits(draft.base, draft.commit)
    )
