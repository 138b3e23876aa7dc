"""The commands that work in a clone, as one person would use them in turn, at two sizes."""

from collections.abc import Collection
from dataclasses import dataclass, field

from benchmarks.report import Options, Row, at_both_sizes
from benchmarks.ship import cloned
from benchmarks.tasks import task_file
from benchmarks.timing import Cost, Terminal
from benchmarks.tui import store_runs
from bot.cli.local import codes
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import Repository

SIZES = ((300, 1000), (3000, 10_000))
"""Files, and stored runs."""
AGENT = """case "$(cat)" in
  *"Review the diff below"*) echo '{"findings": []}' ;;
  *"Implement the one task"*) mkdir -p parts; for n in 0 1 2; do echo $$ > parts/$n.txt; done; echo Done. ;;
  *"act on the review comments"*) echo Reworded. > notes.txt; echo Done. ;;
  *) echo Done. ;;
esac"""


@dataclass
class Session:
    terminal: Terminal
    costs: dict[str, Cost] = field(default_factory=dict)

    async def time(self, command: str, *arguments: str, ok: Collection[int] = (0,)) -> None:
        self.costs[f"`{command}`"] = await self.terminal.run(*command.split(), *arguments, ok=ok)


async def work_on_a_change(session: Session, repo: Repository) -> None:
    repo.grant(maintainer := repo.forge.add_user("maintainer"), "write")
    change = await repo.open_change(repo.forge.add_user("author"), "topic", {"notes.txt": "A note.\n"})
    await session.terminal.call("git", "fetch", repo.git.folder, "topic:topic")
    await session.time("review", "--branch", "topic")
    await change.add_thread(maintainer, "notes.txt", 1, "Reword this.")
    await session.time("fix", "--branch", "topic")
    await session.time("resume", "--branch", "topic")
    await session.time("status", "--branch", "topic")
    (tasks := session.terminal.folder.parent / "tasks.json").write_text(task_file(3, chained=False))
    await session.time("tasks", str(tasks), "--repo-path", ".", "--parent-branch", "parts")


async def steer_a_pipeline(session: Session) -> None:
    waiting = (codes.DECIDING,)
    await session.time("pipeline start", "Add a status page", ok=waiting)
    await session.time("pipeline list")
    await session.time("pipeline show")
    await session.time("pipeline deny", "Say more.", ok=waiting)
    await session.time("pipeline approve", ok=waiting)
    await session.time("deny", "--reason", "Say more.", ok=waiting)
    await session.time("approve", ok=waiting)
    await session.time("continue", ok=waiting)
    await session.time("pipeline advance", ok=waiting)
    await session.time("pipeline abandon")
    await session.terminal.run("pipeline", "start", "Add a help page", ok=waiting)
    await session.time("stop")


async def look_things_up(session: Session) -> None:
    await session.time("memory add", "Prices are in cents.")
    await session.time("memory edit", "1", "Prices are in pence.")
    await session.time("memory list")
    await session.time("memory remove", "1")
    for command in ("sessions", "workflow list", "workflow history"):
        await session.time(command)


async def measure_one(options: Options, files: int, runs: int) -> dict[str, Cost]:
    async with cloned("github", files, options.folder / str(files), ["sh", "-c", AGENT]) as (repo, terminal):
        await store_runs(load_settings(environment=terminal.environment, saved=b""), terminal.folder, runs)
        session = Session(terminal)
        await work_on_a_change(session, repo)
        await steer_a_pipeline(session)
        await look_things_up(session)
        return session.costs


async def measure(options: Options) -> list[Row]:
    return at_both_sizes(*[await measure_one(options, *size) for size in SIZES])
