"""What people ask of the bot on one change, and how to tell that it was done, and done once."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.scripts import ANSWER, WRONG
from pipeline_worker.forge.markers import key_in
from pipeline_worker.simulator.conversation import Thread
from pipeline_worker.simulator.forges import Change, Repository

Kind = Literal["ci", "review", "label", "fix", "question", "help"]
SHARES: dict[Kind, int] = {"ci": 8, "review": 3, "label": 2, "fix": 3, "question": 3, "help": 1}
COMMANDS = {"review": "review", "fix": "fix", "question": "what does this do?", "help": "help"}


@dataclass
class Errand:
    kind: Kind
    change: Change
    thread: Thread | None = None
    theirs: list[str] = field(default_factory=list)
    """The author's commits."""

    @classmethod
    async def begin(cls, kind: Kind, repo: Repository, branch: str) -> "Errand":
        author, maintainer = repo.forge.add_user("author"), repo.forge.add_user("maintainer")
        files = {"notes.txt": f"About {branch}.\n", **(WRONG if kind == "ci" else {})}
        change = await repo.open_change(author, branch, files)
        errand = cls(kind, change, theirs=[change.head])
        if kind == "fix":
            errand.thread = await change.add_thread(maintainer, "notes.txt", 1, "Reword this.")
        if kind == "label":
            await change.label(maintainer, "pipeline-worker:review")
        elif kind in COMMANDS:
            await change.comment(maintainer, f"@pipeline-worker {COMMANDS[kind]}")
        return errand

    async def race(self) -> None:
        self.theirs.append(await self.change.push(self.change.author, {"later.txt": "An afterthought.\n"}))

    def _said(self, text: str) -> int:
        return sum(text in comment.body for comment in self.change.bot_comments)

    def _answers(self) -> int:
        match self.kind:
            case "ci":
                return self.change.ci_state == "passed" and self._said("**Fixed.**")
            case "review" | "label":
                return len(self.change.approvals) and self._said("**Review of")
            case "fix":
                return len(self.thread.bot_replies) if self.thread else 0
        return self._said(ANSWER if self.kind == "question" else "`fix ci`")

    @property
    def done(self) -> bool:
        return self._answers() > 0

    async def repeats(self) -> int:
        """Comments, commits and approvals beyond one of each."""
        change, bot = self.change, self.change.forge.bot
        keys = Counter(key_in(one.body) for one in change.notes if one.author == bot and not one.system)
        del keys[""]
        approvals = sum(one.user == bot and one.state == "approved" for one in change.reviews)
        counts = [max([self._answers(), *keys.values()]), len(await change.bot_commits()), approvals]
        return sum(max(0, count - 1) for count in counts)

    async def overwritten(self) -> int:
        """Commits that the branch once had, and has no longer."""
        repo, branch = self.change.repo, self.change.branch
        pushed = {*self.theirs, *(push.after for push in repo.pushes if push.branch == branch)}
        return len(pushed - {commit.sha for commit in await repo.commits(branch)})
