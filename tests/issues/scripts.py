"""What the agents do for an issue, and how to read its thread."""

from pipeline_worker.forge.markers import MARKER

DECOMPOSER = "Decide how the issue below"
IMPLEMENTER = "Implement the one task"
REVIEWER = "Review the diff below"
FIXER = "Reviewers have found the blockers"
DOCUMENTER = "The change below has passed review"
IMPLEMENT = "pipeline-worker:implement"
GREETING = {"greet.sh": "echo hello\n"}


def will_build(world, files=GREETING, *, decompose=True, reviews=None, **options):
    """One change, which the reviewer likes `reviews` times and which needs no documents."""
    if decompose:
        world.model.will(when=DECOMPOSER, answer={"reason": "It is small."})
    world.model.will(when=IMPLEMENTER, write=files, answer={"summary": "It greets."}, **options)
    world.model.will(when=DOCUMENTER, answer={"summary": ""})
    world.model.will(when=REVIEWER, answer={"findings": []}, times=reviews)


def will_object(world, line, title):
    finding = {"path": "greet.sh", "line": 1, "quote": line, "severity": "major", "title": title, "body": "."}
    world.model.will(when=REVIEWER, answer={"findings": [finding]})


async def in_review(world, files=GREETING, **options):
    will_build(world, files, **options)
    issue = await world.open_issue(labels=[IMPLEMENT])
    assert stage(issue) == "in_review", status(issue)
    return issue, change_of(world, issue)


def change_of(world, issue, kind="issue"):
    [change] = [c for c in changes(world) if c.branch == f"pipeline-worker/{kind}-{issue.number}"]
    return change


def changes(world):
    return world.repo.changes


def stage(issue):
    shown = [label for label in issue.labels if not label.startswith("pipeline-worker:")]
    return " ".join(label.removeprefix("workflow:") for label in shown if label not in ("paused", "backlog"))


def comments(place, key):
    return [c.body for c in place.bot_comments if MARKER.search(c.body)[1].startswith(key)]


def status(issue):
    [only] = comments(issue, "status")
    return only


def last(place):
    return [body for body in comments(place, "") if body not in comments(place, "status")][-1]


def prompts(world, role=""):
    return [turn.prompt for turn in world.model.turns if role in turn.system]


def notified(world):
    """Whom the bot has mentioned since the last call. The `world` fixture fails on any left over."""
    names = [name for user, name in world.forge.mentions if user == world.forge.bot]
    world.forge.mentions.clear()
    return names
