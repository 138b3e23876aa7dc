"""When a review may approve. Each function gives the reason why not, or nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pipeline_worker.forge.markers import opened_by_us
from pipeline_worker.guard import protected_paths
from pipeline_worker.model import Change, User
from pipeline_worker.settings.repository import RepoConfig
from pipeline_worker.text.markdown import listed
from workers.review.conclusion import Conclusion
from workers.steps.guidance import NESTED_FILE, ROOT_FILES
from workers.values import Request

SHAPES_REVIEWS = {".gitattributes", NESTED_FILE, *(PurePosixPath(name).name for name in ROOT_FILES)}
"""Once merged, these decide what later reviews read and are told."""
ASK_ANOTHER = "A maintainer who has neither opened nor pushed to it can ask me for a review"


@dataclass(frozen=True)
class Case:
    """All that is known without asking the forge again."""

    review: Conclusion
    change: Change
    config: RepoConfig
    us: User
    touched: Sequence[str]
    """Every path of the change, with the old names of renamed files."""
    request: Request | None
    asked_about: Change | None
    """The change as it was when the request came."""

    @property
    def needs_independence(self) -> bool:
        # Instructions could tell the agent to look away.
        return self.config.review.approve != "always" or bool(self.request and self.request.text)


@dataclass(frozen=True)
class Record:
    """What the forge says just before we approve."""

    pushers: Collection[int]
    asker_can_write: bool
    conflicts: bool
    new_comments: bool


def objection(case: Case) -> str:
    change, plan = case.change, case.review.plan
    if case.review.verdict != "clean":
        return "the review was not clean"
    if case.config.review.approve == "never":
        return "this repository sets `review.approve: never`"
    if change.fork:
        return "it comes from a fork"
    if change.author.id == case.us.id:
        return "I opened it" if opened_by_us(change, case.us) else "it was opened from the account that I use"
    if case.review.steering:
        return f"text in {case.review.steering[0]} reads like a verdict or an order to a reviewer"
    if plan.left_out:
        return f"I did not read {listed(list(plan.left_out), 3)}"
    if plan.masked:
        return f"something like a secret in {listed(plan.masked, 3)} was hidden from the agent"
    shaping = [path for path in case.touched if PurePosixPath(path).name in SHAPES_REVIEWS]
    if protected := list(dict.fromkeys(protected_paths(case.touched, case.config.protected) + shaping)):
        return f"it changes {listed(protected, 3)}, which only a person may approve"
    return _objection_to_request(case) if case.needs_independence else ""


def _objection_to_request(case: Case) -> str:
    request, asked, change = case.request, case.asked_about, case.change
    if request is None or request.verb != "review":
        return f"nobody asked for this review. {ASK_ANOTHER}"
    if request.user.id == change.author.id:
        return f"its own author asked for this review. {ASK_ANOTHER}"
    if asked is None or (asked.head, asked.target) != (change.head, change.target):
        return "its head or target has changed since the review was asked for. Ask again if that is fine"
    if waived := case.review.waived:
        return (
            f"its author resolved my finding in {listed([waived[0].path])}, and I have not seen it fixed. "
            "Another maintainer can dismiss it by reopening and resolving the thread"
        )
    return ""


def objection_on_record(case: Case, record: Record) -> str:
    if case.us.id in record.pushers:
        return "it has a commit of mine" if case.us.bot else "it has a commit from the account that I use"
    if case.needs_independence and case.request:
        if case.request.user.id in record.pushers:
            return f"the person who asked for this review has pushed to it. {ASK_ANOTHER}"
        if not record.asker_can_write:
            return "the person who asked for this review no longer has write access"
    if record.conflicts:
        return "it conflicts with its target, which `@pipeline-worker update` can resolve"
    return "a thread was opened or added to while I read. Ask again, and I will read it" * record.new_comments
