"""Starts the real service against the simulator, plays the scenes, and shows what was left on the forge."""

import asyncio
import os
import re
import textwrap
from contextlib import AsyncExitStack
from pathlib import Path

from bot.cli.demo.dashboard import leave_open
from bot.cli.demo.scenes import SCENES
from bot.cli.demo.stage import JOBS, PROJECT, Stage
from bot.cli.printing import without_links
from bot.service import open_service
from pipeline_worker.errors import BadInput, NeedsPerson
from pipeline_worker.forge.markers import MARKER
from pipeline_worker.model import ForgeName
from pipeline_worker.sandbox import Sandbox
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import VENDOR_KEYS, load_settings
from pipeline_worker.simulator.conversation import Topic
from pipeline_worker.simulator.forges import Change, simulate
from pipeline_worker.simulator.model import scripted_model
from workers.queue.worker import run_worker

AGENT_PREFIX = "PIPELINE_WORKER_AGENT__"


async def show(name: ForgeName, folder: Path, origin: Path | None, *, stay: bool = False) -> None:
    real = {key: value for key, value in os.environ.items() if key.startswith(AGENT_PREFIX) and value}
    async with AsyncExitStack() as stack:
        forge = await stack.enter_async_context(simulate(name, folder))
        model = None if real else await stack.enter_async_context(scripted_model())
        agent = model.environment() if model else real | {key: os.environ.get(key, "") for key in VENDOR_KEYS}
        settings = _settings(forge.environment() | agent, folder)
        sandbox = await Sandbox.create(settings)
        if sandbox.mode != "bubblewrap":
            sandbox = await Sandbox.create(settings, unconfined=True)
        service = await stack.enter_async_context(open_service(settings, sandbox, "127.0.0.1", 0))
        if problems := await asyncio.to_thread(service.services.agents.problems, sandbox.mode):
            raise BadInput(problems[0])
        forge.send_webhooks_to(service.url)
        repo = await forge.create_repository("acme/shop", PROJECT, JOBS, origin)
        author, maintainer = forge.add_user("author"), forge.add_user("maintainer")
        repo.grant(author, "write")
        repo.grant(maintainer, "write")
        dialect = service.services.forges.open(repo.model).dialect
        label = service.services.agents.for_role("fix").label
        print(f"The real receiver, Redis and worker, against a simulated {dialect.name}.")
        print(
            f"Model: SCRIPTED, so its answers and costs are make-believe. {AGENT_PREFIX}* names a real one."
            if model
            else f"Model: {label}"
        )
        print(sandbox.describe())
        async with asyncio.TaskGroup() as tasks:
            worker = tasks.create_task(run_worker(service.services))
            stage = Stage(forge, repo, service.services, model, author, maintainer, dialect)
            red = await _play(stage)
            if stay:
                await leave_open(stage, service.url)
            worker.cancel()
    if origin:
        print(f"The repository is in {origin}")
    if red:
        raise NeedsPerson(f"CI did not turn green on {', '.join(red)}. The comments above say why.")


def _settings(environment: dict[str, str], folder: Path) -> Settings:
    """The operator's own settings file plays no part: it may name a real Redis or forge."""
    own = {"PIPELINE_WORKER_DATA_DIR": str(folder / "data"), "XDG_CONFIG_HOME": str(folder / "config")}
    return load_settings(environment=environment | own)


async def _play(stage: Stage) -> list[str]:
    """Gives the changes that should have ended green, and did not."""
    played = []
    for number, scene in enumerate((s for s in SCENES if stage.model or not s.needs_script), 1):
        print(f"\n{number}. {scene.title}")
        if change := await scene.play(stage):
            played.append((scene, change))
    print("\nWhat the bot left on the forge")
    for _, change in played:
        await _display(stage, change)
    for issue in stage.repo.issues:
        print(f"\nIssue #{issue.number} {issue.title}: labelled {', '.join(issue.labels)}")
        _display_comments(stage, issue)
    return [
        stage.name(change) for scene, change in played if scene.ends_green and change.ci_state != "passed"
    ]


async def _display(stage: Stage, change: Change) -> None:
    print(
        f"\n{stage.name(change)} {change.title}: CI {change.ci_state}{', approved' * bool(change.approvals)}"
    )
    for commit in await change.bot_commits():
        print(f"  commit {commit.sha[:7]} {commit.title}")
    _display_comments(stage, change)


def _display_comments(stage: Stage, topic: Topic) -> None:
    for comment in topic.notes:
        if comment.author == stage.forge.bot and not comment.system:
            thread = comment.thread
            kind = "comment" if comment is thread.comments[0] else "reply"
            print(f"  {kind}{f' on {thread.path}:{thread.line}' * bool(thread.path)}")
            print(textwrap.indent(_as_text(comment.body), "    │ ", lambda _: True))


def _as_text(markdown: str) -> str:
    text = without_links(MARKER.sub("", markdown))
    lines = re.sub(r"\*\*|</?(?:sub|details|summary)>", "", text).splitlines()
    return "\n".join(textwrap.fill(line, 104, subsequent_indent="  ") for line in lines if line.strip())
