"""`workflow run`."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from msgspec import json
from msgspec.structs import replace

from bot.cli.local.command import carry_out
from bot.cli.local.console import Console
from bot.cli.local.documents import fail
from bot.cli.workflow.files import choose
from bot.cli.workflow.placing import say_where, subject_on_forge, why_forge
from pipeline_worker.agents.roster import Choice
from pipeline_worker.engine.run import Run
from pipeline_worker.engine.workflow import Workflow
from pipeline_worker.errors import BadInput, Problem
from pipeline_worker.model import Value
from pipeline_worker.standing import Title
from pipeline_worker.text.legible import legible
from pipeline_worker.text.secrets import redact
from workers.custom.outputs import endings, text_of
from workers.custom.starting import assignments
from workers.custom.values import Invocation, OwnFile, Variables
from workers.issues.values import IssueText
from workers.local.local import Local
from workers.local.outcome import Outcome
from workers.local.values import Started
from workers.steps.push import Pushed
from workers.steps.streaming import watcher
from workers.values import Draft


@dataclass
class Running:
    which: str
    assigned: Sequence[str]
    stream: bool
    history: bool
    fresh: bool
    json: bool
    forge: bool | None
    issue: int | None

    def go(self, env_file: Path | None) -> NoReturn:
        try:
            workflow, variables, path = self._load()
            on_forge = self._on_forge(workflow, env_file)
        except Problem as mistake:
            fail(mistake, json=self.json)

        async def work(local: Local, console: Console) -> Outcome:
            _require_agents(local, workflow)
            if self.stream:
                watcher.set(lambda step, line: console.say(f"{step} │ {line}"))
            outcome = await self._start_or_resume(local, console, workflow, variables, path)
            await self._conclude(local, console, outcome)
            return outcome

        carry_out(work, json=self.json, env_file=env_file, in_place=not on_forge, history=self.history)

    def _on_forge(self, workflow: Workflow, env_file: Path | None) -> bool:
        if self.issue and self.forge is False:
            raise BadInput("--issue needs the forge. Leave out --no-forge.")
        if self.issue or self.forge is not None:
            return bool(self.issue or self.forge)
        if action := why_forge(workflow, env_file):
            print(
                f"`{action}` needs the forge. `--no-forge` works in this folder, up to that step.",
                file=sys.stderr,
            )
        return bool(action)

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
        subject = await (local.work_subject() if local.snapshots else subject_on_forge(local, self.issue))
        job = (workflow, variables, replace(subject, work=""))
        digest = hashlib.sha256(json.encode(job, order="sorted")).hexdigest()
        invocation = Invocation(path, digest)
        for run in await _unfinished(local, workflow.name, invocation):
            if self.fresh:
                await local.stop(run.id)
            else:
                console.say(f"Resuming run {run.id}, which did not finish. `--fresh` starts again instead.")
                return await local.resume(run.id)
        inputs: list[Value] = [invocation, variables, Title(path), OwnFile(path)]
        if not local.snapshots:
            await say_where(local, console, subject)
            issue = await local.forge.issue(self.issue) if self.issue else None
            inputs += [local.request("run"), *([IssueText.of(issue)] if issue else [])]
        return await local.start(workflow, subject, *inputs)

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
        if outcome.run.ended and not local.snapshots and (draft := _unpushed(outcome.run)):
            patch = redact(legible(await local.services.records.blob(draft.patch)), local.services.secrets())
            console.report({"patch": patch})
            console.say(f"\nIts steps changed files, and I have not pushed that.\n\n{patch}")
        if outcome.state == "failed" and outcome.run.problem:
            console.say(f"\n{outcome.run.problem}")


def _unpushed(run: Run) -> Draft | None:
    draft, pushed = run.latest(Draft), run.latest(Pushed)
    return draft if draft and draft.commit and not (pushed and pushed.draft == draft) else None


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
