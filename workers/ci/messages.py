"""The headlines of the status comment. The receipt below them is in `receipt.py`."""

from collections.abc import Sequence

from pipeline_worker.model import Ci
from pipeline_worker.standing import Status
from pipeline_worker.text.markdown import code, fenced, link, listed, prose
from pipeline_worker.text.wording import counted, paragraphs

FIX_CI = "`@pipeline-worker fix ci`"
UPDATE = "`@pipeline-worker update`"
ASK_AGAIN = f"Comment {FIX_CI} with a hint, and I will try again."
QUEUE_LOG_LINES = 30

# For a comment that says "Paused" when the run has gone on and has no other news.
CARRYING_ON = "**Waiting** for CI."
NOTHING_LEFT = "**There is nothing left for me to fix here.**"


def about_old_head(head: str) -> str:
    return f"What follows is about {head[:7]}, and not the latest commit."


# Watching CI


def waiting(ci: Ci, pushed: str) -> Status:
    doing = f"**Pushed {pushed[:7]}**, and waiting" if pushed else "**Waiting**"
    why = ", which needs a maintainer to approve it" if ci.state == "blocked" else ""
    return Status(f"{doing} for CI{why}.")


def waited_too_long(head: str, minutes: float) -> str:
    return f"I have waited {minutes:g} minutes for CI on {head[:7]}, and it has not finished."


def cancelled(ci: Ci, head: str) -> Status:
    return Status(
        f"**{link('CI', ci.url)} was cancelled on {head[:7]}**, so I have stopped. "
        "Run it again, and I will take up any failure."
    )


def only_ignored_jobs(ci: Ci, head: str) -> Status:
    return Status(f"**{link('CI', ci.url)} is red on {head[:7]}**, but only in jobs that I leave alone.")


def no_ci(head: str) -> Status:
    return Status(f"**There is no CI on {head[:7]}**, so there is nothing to fix.")


def fixed(head: str, *, rerun: bool) -> Status:
    return Status(f"**Fixed.** CI passes on {head[:7]}{', after a rerun' if rerun else ''}.")


def passed_on_rerun(head: str) -> Status:
    return Status(f"**CI passed on a rerun** of {head[:7]}, with no change from me.")


def passes_now(head: str) -> Status:
    return Status(f"**CI passes now** on {head[:7]}.")


def already_green(head: str) -> Status:
    return Status(f"**CI passes on {head[:7]}**, so there is nothing to fix.")


# Failures that get no patch

NO_LOG = Status(
    f"**CI failed, but offers no log that I can read.** Comment {FIX_CI} with the error, "
    "and I will work from that."
)
ANOTHER_FLAKE = Status(
    "**CI failed again after a rerun, in another way that does not point at the code.** "
    f"Rerun it when the runners are well, or comment {FIX_CI} to have me look."
)
QUEUED = Status(
    "**CI failed, but this is queued to be merged**, and a push would take it out. "
    f"Once it has left the queue, {FIX_CI} has me look."
)
SHADOW_RERUN = Status("**Shadow mode:** this looks intermittent, so I would have rerun it.")


def needs_person(reason: str) -> Status:
    return Status(f"**CI failed for a reason that no patch can mend.** {prose(reason)}")


def not_rerun(why: str) -> Status:
    return Status(
        f"**This failure looks intermittent, but I could not rerun it.** {prose(why)}\n\n"
        f"Rerun it, and I will take it up if it returns. Or comment {FIX_CI} to have me look now."
    )


def failed_in_queue(excerpt: str, *, transient: bool) -> Status:
    if transient:
        advice = "It looks intermittent, so queueing it again may be enough."
    else:
        advice = f"It may clash with what went ahead of it, which {UPDATE} brings in."
    log = "\n".join(excerpt.splitlines()[:QUEUE_LOG_LINES])
    headline = f"**This failed while queued to be merged**, where I never push. {advice}"
    return Status(paragraphs(headline, log and fenced(log)))


# Repairs

SAME_PATCH = Status(f"**I came to a patch that I had already tried, so I have stopped.** {ASK_AGAIN}")


def no_fix(head: str, left_out: Sequence[str]) -> Status:
    ignored = f"The agent wrote {listed(left_out)}, which git ignores or a check makes." if left_out else ""
    return Status(paragraphs(f"**I found no fix** for the failure on {head[:7]}. {ASK_AGAIN}", ignored))


def attempts_used(limit: int) -> str:
    return f"I have used {limit} of {counted(limit, 'attempt')}, and the failure is still there."


def proposal(target: str, head: str, *, borrowed: bool) -> str:
    if borrowed:
        return f"{code(target)} fails at {head[:7]} as a change's CI did. This is my fix."
    return f"CI fails on {code(target)}. This is my fix."


# A failure that a change has from its target

FIX_HERE = f"{FIX_CI} has me patch it here instead."
FIX_UNDER_WAY = f"I am working on one fix there; {FIX_HERE}"
FIX_NOT_OURS = f"Once that is mended, {UPDATE} brings it in; {FIX_HERE}"
FIX_FAILED = f"I could not fix it there either; {FIX_HERE}"
FIX_IN_SHADOW = "In shadow mode I open no fix to point to; the branch's own activity shows what I found."
STOPPED_FOLLOWING = f"After two weeks I have stopped watching for a fix; {FIX_HERE}"


def inherited(target: str, news: str) -> Status:
    return Status(f"**This failure comes from {code(target)}**, so I have not patched it here. {news}")


def fix_open(name: str) -> str:
    return f"The fix is {name}, and I will say here when it has been merged; {FIX_HERE}"


def fix_below(name: str) -> str:
    return f"It belongs in {name}, below this one in the stack; {FIX_HERE}"


def fix_closed(name: str) -> str:
    return f"{name} was closed unmerged. If it was mended in another way, {UPDATE} brings that in; {FIX_HERE}"


def fix_merged(name: str) -> str:
    return f"{name} has been merged. Comment {UPDATE} to bring it in."


def green_now(name: str) -> str:
    return f"{name} is green now. Comment {UPDATE} to bring that in."


def gone_from(target: str) -> str:
    return f"I do not see it on the latest {code(target)}, which {UPDATE} brings in; {FIX_HERE}"
