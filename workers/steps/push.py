"""The only way that a commit of ours reaches a branch, and all that can stand in its way."""

import asyncio
from collections.abc import Collection
from itertools import pairwise

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.errors import NeedsPerson, Superseded
from pipeline_worker.git.unborn import NO_COMMIT
from pipeline_worker.guard import Verdict, inspect_patch
from pipeline_worker.model import Value
from pipeline_worker.settings.patterns import touches
from pipeline_worker.standing import Offer, consent_to, open_offer
from pipeline_worker.text.legible import legible
from pipeline_worker.text.markdown import code
from workers.context import Context
from workers.local.values import is_local
from workers.polling.own_doing import note_commit
from workers.steps import messages
from workers.steps.gate import GATE_SECONDS
from workers.steps.guard import findings_list, inspect
from workers.steps.patches import MAX_SHOWN_CHARS, why_hidden, why_unreadable
from workers.steps.report import where_to_read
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

    @property
    def worth_a_look(self) -> str:
        return self.called_out and f"**Worth a look:**\n\n{self.called_out}"


@action("push", "pushed", "withheld", "nothing")
async def push(context: Context, arguments: Arguments) -> Done | Wait:
    """Pushes the run's commits to its branch, past the guard."""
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
        if obstacle := await held_back(context, draft, verdict, barrier):
            return obstacle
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


async def why_not_push(context: Context, files: Collection[str] = (), to: str = "") -> str:
    """Why not even a person's word would let us push: to the run's own branch, unless `to` names another."""
    forge = context.forge
    if context.head == NO_COMMIT:
        return "the repository has no commit, so my branch would become its default"
    if touches(forge.dialect.unwritable, files):
        return f"it changes workflow files, which {forge.dialect.name} does not let me write"
    if context.fork:
        return "the branch is in a fork"
    name = to or (new.name if (new := context.latest(NewBranch)) else context.subject.branch)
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


async def held_back(context: Context, draft: Draft, verdict: Verdict, barrier: str) -> Done | Wait | None:
    """What the step does in place of pushing. None if the draft may go."""
    objections = findings_list(verdict.holds)
    if verdict.secret:
        return Done(
            "withheld", messages.holds_secret(objections), note="Dropped a patch that holds a secret."
        )
    if leaks := await secrets_in_history(context, draft):
        note = "Dropped commits of which one holds a secret."
        return Done("withheld", messages.holds_secret(leaks), note=note)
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
    return await _pretend(context, draft) if context.repository.shadow else None


async def secrets_in_history(context: Context, draft: Draft) -> str:
    """A secret that one commit adds and a later one removes is in no patch of the whole, yet is pushed."""
    if draft.merges or not draft.in_context:
        return ""
    clone, secrets = await context.code.clone(), context.services.secrets()
    commits = [draft.base, *(entry.sha for entry in await clone.log(draft.base, draft.commit))]
    for parent, commit in pairwise(commits[:-1]):
        verdict = await asyncio.to_thread(inspect_patch, await clone.patch(parent, commit), secrets=secrets)
        if verdict.secret:
            return findings_list(verdict.holds)
    return ""


async def _wait_for(context: Context, offer: Offer, headline: str) -> Done | Wait:
    """A short run's patch is dropped when nobody can or does decide. A long run's is too costly for that."""
    deadline, long = context.run.since + GATE_SECONDS, context.root.workflow.long
    if context.now() >= deadline:
        if long:
            raise NeedsPerson(f"Nobody said `{offer.verb}` or `deny` to my patch in a week.")
        return Done("withheld", messages.expired(offer.verb), note="Dropped a patch after a week.")
    if (showing := open_offer(context.root)) and (showing.digest, showing.verb) == (offer.digest, offer.verb):
        return Wait(deadline)
    patch = await context.services.records.blob(offer.digest)
    if not (context.subject.number or context.subject.apart):
        why = "a branch has no thread to show it in"
    else:
        why = await asyncio.to_thread(why_hidden if long else why_unreadable, patch)
    if why:
        status = messages.cannot_offer(headline, offer.verb, why)
        return Done("withheld", status, note=f"Dropped a patch that needs `{offer.verb}`, as {why}.")
    status = messages.offered(headline, offer.verb, offer.digest)
    if long and not is_local(context) and len(await asyncio.to_thread(legible, patch)) > MAX_SHOWN_CHARS:
        offer = replace(offer, by_comment=False)
        status = messages.offered_on_page(headline, where_to_read(context), offer.digest)
    note = f"Waiting for a maintainer to {offer.verb} patch {offer.digest[:12]}."
    return Wait(deadline, offer, status, note=note)


async def _pretend(context: Context, draft: Draft) -> Done:
    patch = legible(await context.services.records.blob(draft.patch))
    text = f"Would push:\n{draft.message}\n{patch[:MAX_SHOWN_CHARS]}"
    await context.services.journal.add("shadow", context.subject, text)
    return Done("withheld", messages.would_push(draft.summary))


async def _send(context: Context, draft: Draft, signed: bool) -> str:
    new = context.latest(NewBranch)
    branch, expected = (new.name, None) if new else (context.subject.branch, draft.base)
    return await send(context, draft, branch, expected, signed=signed)


async def send(context: Context, draft: Draft, branch: str, expected: str | None, *, signed: bool) -> str:
    """Move the branch forward from `expected`, or with None create it. Returns where it then is."""
    clone = await context.code.clone()
    await context.services.audit.write(context.subject, f"push {draft.commit} to {branch}")
    if not signed:
        await note_commit(context.repository, draft.commit)
        await clone.push(draft.commit, branch, expected)
        return draft.commit
    if draft.merges:
        raise NeedsPerson(f"I cannot push my merge: {messages.UNSIGNED_MERGE}.")
    if expected != draft.base:
        await clone.push(draft.base, branch, expected)
    made = await context.forge.commit_signed(
        branch, draft.base, draft.message, await clone.edits(draft.base, draft.commit)
    )
    await note_commit(context.repository, made)
    return made
