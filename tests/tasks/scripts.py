"""Task files, and what the model says while it works through them."""

import json

from tests.review.scripts import FIND

FIX = "Reviewers have found the blockers"
BRANCH = "feat/greeting"


def task(name, **fields):
    return {
        "title": f"Add {name}",
        "surface": f"{name}.txt",
        "output": f"A file that says {name}.",
        "depends_on": "none",
        "verify": f"test -s {name}.txt",
        **fields,
    }


def task_file(*tasks, **inputs):
    """JSON, which is also YAML. An input that is None is left out."""
    data = {
        "repo_path": ".",
        "parent_branch": BRANCH,
        "pr_title": "feat: greet people",
        "pr_summary": "Say hello and goodbye.",
        "tasks": list(tasks) or [task("hello")],
        **inputs,
    }
    return json.dumps({key: value for key, value in data.items() if value is not None}, indent=1)


def will_do(place, name, files=None, answer=None, **options):
    files = {f"{name}.txt": f"{name}\n"} if files is None else files
    answer = {"summary": f"Wrote {name}."} if answer is None else answer
    place.model.will(when=f"Add {name}\n\nA file", write=files, answer=answer, **options)


def blocker(quote="hello", **fields):
    words = {"title": f"Says {quote} wrongly", "body": "It must be polite."}
    return {"path": "hello.txt", "line": 1, "quote": quote, "severity": "major", **words, **fields}


def will_review(place, *findings, when=FIND, times=1, hold=None, **answer):
    place.model.will(when=when, answer={"findings": list(findings), **answer}, times=times, hold=hold)


def will_fix(place, files, verdict="fixed", reason="Made it polite."):
    answer = {"summary": "Be polite", "answers": [{"blocker": 1, "verdict": verdict, "reason": reason}]}
    place.model.will(when=FIX, write=files, answer=answer)


async def run_tasks(world, *tasks, settle=True, files=None, config="", **inputs):
    """Asks on a new issue, which it returns."""
    await world.project({"tasks.yml": task_file(*tasks, **inputs), **(files or {})}, jobs={}, config=config)
    issue = await world.open_issue()
    await world.say(issue, "run tasks file=tasks.yml", settle=settle)
    return issue


def answer_on(world, place):
    [body] = world.bot_comments(place)
    return body


def only_change(place):
    [change] = place.repo.changes
    return change
