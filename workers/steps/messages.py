"""What people are told about a patch on its way to their branch."""

from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import code
from pipeline_worker.text.wording import paragraphs

QUEUED = "This is queued to be merged, and a push would take it out."
UNSIGNED_MERGE = "this repository requires signed commits, and the forge cannot sign a merge for me"
OTHER_DEPENDENCIES = "the patch may change the dependencies, and I have only the earlier ones installed"


def checks_fail(failures: str) -> Status:
    return Status(paragraphs("**I pushed nothing, because the checks fail with my patch.**", failures))


def pushed(commit: str) -> Status:
    return Status(f"**Pushed {commit[:7]}.**")


def would_push(summary: str) -> Status:
    return Status(f"**Shadow mode:** I would have pushed {code(summary)}.")


def holds_secret(objections: str) -> Status:
    headline = "**I have dropped my patch, because it holds what looks like a secret.**"
    return Status(paragraphs(headline, objections))


def cannot_push(barrier: str, objections: str, patch: str) -> Status:
    headline = f"**I have a patch, but cannot push it:** {barrier}. You can apply it yourself."
    return Status(paragraphs(headline, objections and "My guard also objects to it:", objections), patch)


def held(objections: str) -> str:
    return paragraphs("**My guard has held this patch**, so I have not pushed it.", objections)


def suggested(reason: str) -> str:
    return f"**I have a patch to suggest**, since {reason}."


def offered(headline: str, verb: str, patch: str) -> Status:
    how = f"A maintainer can comment `@pipeline-worker {verb}` to push exactly this patch."
    return Status(paragraphs(headline, how), patch, offer=patch)


def offered_on_page(headline: str, page: str, patch: str) -> Status:
    how = f"It is too long for a comment. A maintainer can read it, and approve or deny it, in {page}."
    return Status(paragraphs(headline, how), patch, offer=patch)


def cannot_offer(headline: str, verb: str, why: str) -> Status:
    reason = f"`{verb}` is only for a patch that people can read in full, and {why}. I have dropped it."
    return Status(paragraphs(headline, reason))


def denied(login: str) -> Status:
    return Status(f"**I have dropped my patch**, as {code(login)} denied it.")


def expired(verb: str) -> Status:
    return Status(f"**I have dropped my patch**, as nobody said `{verb}` in a week. Ask again for another.")
