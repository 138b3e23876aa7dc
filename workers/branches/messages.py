"""The answers to `update` and `merge`."""

from collections.abc import Sequence

from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import code, listed, prose
from pipeline_worker.text.wording import paragraphs
from workers.steps.push import Pushed


def cannot_update(barrier: str) -> Status:
    return Status(f"**I cannot update this:** {barrier}.")


def up_to_date(target: str) -> Status:
    return Status(f"This already has everything in {code(target)}.")


def needs_person(target: str, paths: Sequence[str]) -> Status:
    return Status(
        f"**Merging {code(target)} needs a person**, so I have pushed nothing. "
        f"Binary, or renamed or deleted on one side: {listed(paths)}."
    )


def unresolved(paths: Sequence[str], explanation: str) -> Status:
    headline = f"**I could not resolve the conflicts in {listed(paths)}, and have pushed nothing.**"
    return Status(paragraphs(headline, prose(explanation)))


def updated(target: str, pushed: Pushed, conflicts: Sequence[str], explanation: str) -> Status:
    how = f"resolving conflicts in {listed(conflicts)}" if conflicts else "with no conflicts"
    headline = f"**Merged {code(target)} in** as {pushed.commit[:7]}, {how}."
    return Status(paragraphs(headline, prose(explanation), pushed.worth_a_look))


def will_merge(head: str) -> Status:
    return Status(
        f"I will merge {head[:7]} when its CI is green, unless somebody pushes or says `stop` first."
    )


def not_merged(reason: str) -> Status:
    return Status(f"**I have not merged this:** {reason}.")


def merge_refused(forge: str, refusal: str) -> Status:
    return Status(f"**{forge} refused the merge.** {prose(refusal)}")


def merged(how: str, head: str, *, watching: bool = True) -> Status:
    if how == "queued":
        return Status(f"**Queued** {head[:7]} to be merged.")
    if how == "scheduled":
        promise = " I will switch it off if anybody pushes." * watching
        return Status(f"**Auto-merge is on** for {head[:7]}.{promise}")
    return Status(f"**Merged** {head[:7]}.")


def unscheduled(head: str, *, changed: bool) -> str:
    why = f"This has changed since {head[:7]}" if changed else "A maintainer said `stop`"
    return f"{why}, so I have switched auto-merge off."
