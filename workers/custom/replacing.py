"""Puts a repository's own file in the place of a bundled workflow, just before a run of that begins."""

import asyncio
from typing import TYPE_CHECKING, NoReturn

from pipeline_worker.engine.run import Output, Run
from pipeline_worker.errors import BadInput, Moot
from pipeline_worker.standing import Status
from pipeline_worker.store.lane import Signal, subject_of
from workers.custom.library import Library, name_of
from workers.custom.shelf import SHARED_SECONDS, listed, read_files
from workers.custom.starting import bad_file
from workers.custom.values import OwnFile, Variables
from workers.local.values import Started
from workers.services import Services
from workers.values import Head, Request

if TYPE_CHECKING:
    from workers.catalogue import Catalogue


async def replace_workflow(services: Services, catalogue: "Catalogue", run: Run) -> None:
    """Raises `Moot` if the file is wrong: nothing runs in its place."""
    name, subject = run.workflow.name, subject_of(run)
    settled = run.latest(Head) or run.latest(OwnFile) or run.latest(Started)
    if settled or name not in catalogue.public or not run.workflow.report:
        return
    forge = services.forges.open(subject.repo)
    try:
        entries = await listed(services, forge, run.history[0].at - SHARED_SECONDS)
        own = next((one for one in entries if name_of(one.path) in catalogue.parts[name]), None)
        if own is None:
            return
        library = Library(catalogue, await read_files(services, forge, entries))
        definition = await asyncio.to_thread(library.load, name)
        given = run.latest(Variables) or Variables({})
        variables = definition.variables({k: v for k, v in given.values.items() if k in definition.declared})
    except BadInput as mistake:
        await _refuse(services, run, str(mistake))
    variables = Variables(given.values | variables.values, variables.files, variables.required)
    run.become(definition.workflow, OwnFile(own.path), variables)


async def _refuse(services: Services, run: Run, problem: str) -> NoReturn:
    subject = subject_of(run)
    if subject.thread and subject.source == subject.repo.id and not run.latest(Request):
        notice = (Output.of(Status(bad_file(problem))),)
        await services.lanes.send([Signal("start", subject, services.now(), "", "config", notice)])
    raise Moot(f"Nothing has run, as a workflow file on the default branch needs mending: {problem}")
