"""What people are told on an issue and on its change."""

from collections.abc import Iterable

from pipeline_worker.forge.protocol import Dialect
from pipeline_worker.model import Change
from pipeline_worker.text.markdown import code, prose
from pipeline_worker.text.wording import paragraphs
from workers.issues.values import IssueChange, SplitInto, StageName
from workers.steps.holds import Hold

EDITED = (
    "The issue was edited between the request and my reading it, so nothing has run. "
    "A maintainer can read it as it is now, and ask again: in a new comment, or by adding the label afresh."
)
EDITED_SINCE = (
    "The issue has been edited since I was asked, and I keep to the earlier text. "
    "`@pipeline-worker implement` has me take the new one."
)
CLOSED = "This issue is closed, so I have left it alone. Reopen it, and ask again."
BUSY = (
    "I am implementing this issue, so that label has started nothing. `@pipeline-worker stop` ends the work, "
    "and a question to `@pipeline-worker` is answered at any time."
)
NO_CHANGE = "**I have opened nothing**, as the fixes that the reviewer asked for undid the whole change."
GUARDED = "My guard has held the patch. My comment below shows it, and how to allow it."
WRITERS_ONLY = "I read only replies by people with write access, who can quote anybody else's."
HOW_TO_REPLY = f"Reply here, and I will go on. {WRITERS_ONLY}"
AWAITING_ANSWER = "Waiting for an answer to my question below."
HOW_TO_CONFIRM = (
    "Reply to go on with the discussion. Once the design is right, say so or comment "
    "`@pipeline-worker approve`, and I will write the plan."
)
NOTHING_TO_VERIFY = (
    "**I have verified nothing**, as no command is set and I could detect none. "
    "Name them under `issues.verify` or `checks` in `.pipeline-worker.yml`."
)
STAGES: dict[StageName, str] = {
    "blocked": "This is one part of a larger issue, and others come first.",
    "decomposing": "I am working out whether this is one change or several.",
    "umbrella": "I have split this up, and will close it once its parts have merged.",
    "ready": "It is one change.",
    "implementing": "An agent is making the change.",
    "validating": "A reviewer reads the change, and I run the verify commands.",
    "documenting": "An agent is bringing the documentation in line.",
    "in_review": "{change} is ready for people. I act on feedback there, and never merge by myself.",
    "fixing": "I am acting on feedback or red CI on {change}, and will then validate it again.",
    "resolving_conflict": "I am resolving the conflicts of {change}, and will then validate it again.",
}


def command(hold: Hold) -> str:
    return code(f"@pipeline-worker {hold.verb} {hold.argument}".strip())


def parked(hold: Hold) -> str:
    return f"**Paused.** {prose(hold.problem)}\n\nComment {command(hold)} and I will {hold.effect}."


def stopped(reason: str, talking: bool) -> str:
    return f"**Stopped.** {reason}\n\n{again(talking)}"


def again(talking: bool) -> str:
    return f"{'Adding the label afresh' if talking else '`@pipeline-worker implement`'} takes it up again."


def held_by(label: str, issue: str = "the issue") -> str:
    return f"On hold while {issue} has the label {code(label)}. Take it off, and I will go on."


def parent_stopped(parent: int) -> str:
    return (
        f"On hold, as work on #{parent}, which this is a part of, was stopped. "
        "`@pipeline-worker implement` there takes up all its parts again, and here only this one."
    )


def numbers(issues: Iterable[int]) -> str:
    return ", ".join(f"#{number}" for number in issues)


def headline(stage: StageName, published: IssueChange | None, dialect: Dialect) -> str:
    name = dialect.reference(published.number) if published else ""
    words = STAGES.get(stage, "")
    if name and words and "{change}" not in words:
        words += " The {noun} is {change}."
    return f"**Stage: {stage.replace('_', ' ')}.** {words.format(change=name, noun=dialect.noun)}".strip()


def family(split: SplitInto | None) -> str:
    return (
        "\n".join(
            f"- #{child.number}"
            + f", after {numbers(child.after)}" * bool(child.after)
            + " (left out)" * (child.number in split.waived)
            for child in split.children
        )
        if split
        else ""
    )


def question(words: str) -> str:
    return paragraphs("**I need an answer before I go on.**", prose(words, 4000), HOW_TO_REPLY)


def already_at_work(hold: Hold | None) -> str:
    if hold:
        return f"I have this in hand already, and it waits for {command(hold)}."
    return "I have this in hand already, and the text is the same. My status comment says where it stands."


def already_split(split: SplitInto) -> str:
    return (
        f"This issue is split into {numbers(child.number for child in split.children)}, which stay as they "
        "are. To change one, edit it and say `@pipeline-worker implement` there."
    )


def implement_elsewhere(noun: str) -> str:
    return (
        f"`implement` works only on an issue, or on the {noun} of a plan of mine, so nothing has run. "
        "Here, `@pipeline-worker fix` takes instructions."
    )


def sent_on(issue: int, noun: str) -> str:
    return f"I will implement this plan in a {noun} of its own. Follow it on #{issue}."


def plan_waits(name: str) -> str:
    return (
        f"The plan is in {name}. Merge or close it, or comment `@pipeline-worker implement` here or there "
        "to have it built."
    )


def not_held(verb: str, hold: Hold | None) -> str:
    limit = {
        "authorize-oversized": "a change's size",
        "add-review-rounds": "the limit of review rounds",
        "add-agent-runs": "the limit of agent runs",
    }[verb]
    instead = f" What is paused waits for {command(hold)}." if hold else ""
    return f"Nothing here is paused at {limit}, so `{verb}` has changed nothing.{instead}"


def wrong_commit(hold: Hold) -> str:
    return f"That does not name the commit that waits, so nothing is authorised. It takes {command(hold)}."


def wrong_number(hold: Hold, most: int) -> str:
    return f"`{hold.verb}` takes a whole number from 1 to {most}, as in {command(hold)}. Nothing has changed."


def ending(change: Change | None, plan: bool, dialect: Dialect) -> str:
    if change is None:
        return "The issue was closed."
    name = f"{'The plan in ' * plan}{dialect.reference(change.number)}"
    if change.state == "merged":
        return f"{name} was merged." + " `@pipeline-worker implement` has it built." * plan
    if change.state == "closed":
        return f"{name} was closed without merging. `@pipeline-worker implement` starts afresh."
    return f"The issue was closed. {name} is still open, and I no longer follow it."


def inconclusive(name: str) -> str:
    return (
        f"**The review of {name} is inconclusive**, so nobody has vouched for it yet. Please read it with "
        "care; my comment there says what happened."
    )


def paused_on_change(name: str, problem: str) -> str:
    how = "Comment `@pipeline-worker continue` there and I will go on."
    return paragraphs(f"**Paused on {name}.** {prose(problem)}", how)
