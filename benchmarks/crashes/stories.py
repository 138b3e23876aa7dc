"""One story for each bundled workflow. Each returns whether the forge shows the outcome that it is about."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from benchmarks.scripts import ANSWER, FINDING, WRONG
from pipeline_worker.simulator.conversation import Issue, Topic
from pipeline_worker.simulator.forges import Account, Change, Repository
from pipeline_worker.stages import STAGES

TASK = {"depends_on": "none", "verify": "true"}
TASKS = {
    "repo_path": ".",
    "parent_branch": "feat/greeting",
    "pr_title": "feat: greet people",
    "pr_summary": "Say hello and goodbye.",
    "tasks": [
        {"title": f"Add {name}", "surface": f"{name}.txt", "output": f"A file that says {name}.", **TASK}
        for name in ("hello", "goodbye")
    ],
}
OWN_WORKFLOW = """\
steps:
  - {id: write, uses: agent, with: {prompt: Write a changelog}}
  - {id: ask, uses: gate}
  - {id: push, uses: push, next: {nothing: done, withheld: failed}}
  - {id: say, uses: comment, with: {text: The changelog is in.}}
"""
FILES = {"tasks.yml": json.dumps(TASKS), ".pipeline-worker/workflows/changelog.yml": OWN_WORKFLOW}


@dataclass(frozen=True)
class Scene:
    repo: Repository
    settle: Callable[[], Awaitable[None]]

    @property
    def maintainer(self) -> Account:
        return self.repo.forge.add_user("maintainer")

    async def change(self, files: dict[str, str] | None = None) -> Change:
        author = self.repo.forge.add_user("author")
        change = await self.repo.open_change(author, "topic", files or {"notes.txt": "Ours.\n"})
        await self.settle()
        return change

    async def issue(self, title: str, label: str = "") -> Issue:
        labels = [f"pipeline-worker:{label}"] if label else []
        issue = await self.repo.open_issue(self.maintainer, title, "As the title says.", labels=labels)
        await self.settle()
        return issue

    async def say(self, topic: Topic, text: str, to: str = "@pipeline-worker ") -> None:
        await topic.comment(self.maintainer, to + text)
        await self.settle()


def said(topic: Topic, text: str) -> bool:
    return any(text in comment.body for comment in topic.bot_comments)


async def ci_fix(scene: Scene) -> bool:
    return (await scene.change(WRONG)).ci_state == "passed"


async def default_branch_fix(scene: Scene) -> bool:
    await scene.repo.push(scene.maintainer, "main", WRONG)
    await scene.settle()
    return [change.ci_state for change in scene.repo.changes] == ["passed"]


async def review(scene: Scene) -> bool:
    change = await scene.change({"notes.txt": f"{FINDING['quote']}\n"})
    await scene.say(change, "review")
    return any("Loses data" in comment.body for comment in change.notes)


async def approval(scene: Scene) -> bool:
    change = await scene.change()
    await scene.say(change, "review")
    approved = len(change.approvals) == 1
    await change.push(change.author, {"more.txt": "More.\n"})
    await scene.settle()
    return approved and not change.approvals


async def comment_fix(scene: Scene) -> bool:
    change = await scene.change()
    thread = await change.add_thread(scene.maintainer, "notes.txt", 1, "Reword this.")
    await scene.say(change, "fix")
    return len(thread.bot_replies) == 1 and await change.read("notes.txt") == "Reworded.\n"


async def question(scene: Scene) -> bool:
    change = await scene.change()
    await scene.say(change, "what does this do?")
    return said(change, ANSWER)


async def update(scene: Scene) -> bool:
    change = await scene.change()
    await scene.repo.push(scene.maintainer, "main", {"notes.txt": "Theirs.\n"})
    await scene.say(change, "update")
    return not change.conflicts


async def merge(scene: Scene) -> bool:
    change = await scene.change()
    await scene.say(change, "merge")
    return change.state == "merged"


async def task_list(scene: Scene) -> bool:
    await scene.say(await scene.issue("Greetings"), "run tasks file=tasks.yml")
    return [len(change.revision.files) for change in scene.repo.changes] == [2]


async def stages(scene: Scene) -> bool:
    issue = await scene.issue("Doubling")
    await scene.say(issue, "pipeline Add a function that doubles")
    for _ in STAGES:
        if not scene.repo.changes:
            await scene.say(issue, "approve")
    return len(scene.repo.changes) == 1


async def split_issue(scene: Scene) -> bool:
    await scene.issue("Greet everybody", "implement")
    for _ in range(2):
        for change in [one for one in scene.repo.changes if one.state == "open"]:
            await change.merge(scene.maintainer)
        await scene.settle()
    return [issue.state for issue in scene.repo.issues] == ["closed"] * 3


async def issue_question(scene: Scene) -> bool:
    return said(await scene.issue("How does it add?", "question"), ANSWER)


async def discussion(scene: Scene) -> bool:
    await scene.say(await scene.issue("How to name people?", "discussion"), "Go with that.", to="")
    return len(scene.repo.changes) == 1


async def own_workflow(scene: Scene) -> bool:
    change = await scene.change()
    await scene.say(change, "run changelog")
    await scene.say(change, "approve")
    return said(change, "The changelog is in.") and await change.read("CHANGES.md") is not None


Story = Callable[[Scene], Awaitable[bool]]
STORIES: tuple[Story, ...] = (
    *(ci_fix, default_branch_fix, review, approval, comment_fix, question, update, merge),
    *(task_list, stages, split_issue, issue_question, discussion, own_workflow),
)
