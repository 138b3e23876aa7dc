"""`workflow run`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from msgspec import json

from bot.cli.local.command import Console, carry_out, fail
from bot.cli.workflow.files import choose
from pipeline_worker.agents.roster import Choice
from pipeline_worker.engine.run import Run
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.errors import BadInput
from pipeline_worker.standing import Title
from workers.custom.outputs import endings, text_of
from workers.custom.starting import assignments
from workers.custom.values import Invocation, Variables
from workers.local.local import Local
from workers.local.outcome import Outcome
from workers.local.values import Started
from workers.steps.streaming import watcher


@dataclass
class Running:
    which: str
    assigned: Sequence[str]
    stream: bool
    history: bool
    fresh: bool
    json: bool

    def go(self, env_file: Path | None) -> NoReturn:
        try:
            workflow, variables, path = self._load()
        except BadInput as mistake:
            fail(mistake, json=self.json)

        async def work(local: Local, console: Console) -> Outcome:
            _require_agents(local, workflow)
            if self.stream:
                watcher.set(lambda step, line: console.say(f"{step} │ {line}"))
            outcome = await self._start_or_resume(local, console, workflow, variables, path)
            await self._conclude(local, console, outcome)
            return outcome

        carry_out(work, json=self.json, env_file=env_file, in_place=True, history=self.history)

    def _load(self) -> tuple[Workflow, Variables, str]:
        chosen, given = choose(self.which), assignments(self.assigned)
        if chosen.file is None:
            raise BadInput(
                f"`{chosen.name}` is a bundled workflow, which works on a forge. "
                "`pipeline-worker --help` lists the commands that run those."
            )
        definition = chosen.load(given)
        chosen.require_files(definition, given)
        return definition.workflow, definition.variables(given), chosen.file.path

    async def _start_or_resume(
        self, local: Local, console: Console, workflow: Workflow, variables: Variables, path: str
    ) -> Outcome:
        digest = hashlib.sha256(json.encode((workflow, variables), order="sorted")).hexdigest()
        invocation = Invocation(path, digest)
        for run in await _unfinished(local, workflow.name, invocation):
            if self.fresh:
                await local.stop(run.id)
            else:
                console.say(f"Resuming run {run.id}, which did not finish. `--fresh` starts again instead.")
                return await local.resume(run.id)
        return await local.start(workflow, await local.work_subject(), invocation, variables, Title(path))

    async def _conclude(self, local: Local, console: Console, outcome: Outcome) -> None:
        """The last step's output is the result, and comments have nowhere else to go."""
        ended, outputs = list(endings(outcome.run)), dict[str, Any]()
        for step, record in reversed(ended):
            last = record is ended[0][1] and outcome.run.ended and step.uses in ("agent", "shell")
            shown = step.uses == "comment" or (last and not self.stream)
            if shown or self.json:
                outputs[step.id] = text = await text_of(local.services.records, record)
                if text and not self.json:
                    console.say(f"\n{text}")
        console.report({"outputs": outputs})
        if outcome.state == "failed" and outcome.run.problem:
            console.say(f"\n{outcome.run.problem}")


async def _unfinished(local: Local, name: str, invocation: Invocation) -> list[Run]:
    """Runs of the same steps and values in this folder, which no live command has in hand."""
    found = []
    for view in await local.history.views([name]):
        if not view.ended:
            run = await local.history.get(view.id)
            started, earlier = run.latest(Started), run.latest(Invocation)
            here = started and started.folder == str(local.place.folder)
            same = here and earlier and earlier.digest == invocation.digest
            if same and (await local.history.outcome(run)).state not in ("running", "waiting"):
                found.append(run)
    return found


def _require_agents(local: Local, workflow: Workflow) -> None:
    """Before the first step, and not after an hour of them."""
    arguments = [step.arguments for step in workflow.steps if step.uses == "agent"]
    for choice in {Choice(one.get("agent", ""), one.get("model", "")) for one in arguments}:
        local.services.agents.for_role("implement", local.repo.path, choice)
