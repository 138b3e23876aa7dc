"""Reading the issue that an event is about."""

import asyncio

from pipeline_worker.events import Event
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Subject
from workers.custom.shelf import look_for_workflows
from workers.repository import Repository
from workers.routing.situation import Situation
from workers.services import Services


async def issue_situation(services: Services, event: Event, number: int, retry: bool) -> Situation | None:
    """None, with the reason on record, for an issue that we must not read."""
    forge = services.forges.open(event.repo)
    issue, file, default, _ = await asyncio.gather(
        forge.issue(number),
        forge.read_file(CONFIG_FILE),
        forge.default_branch(),
        look_for_workflows(services, forge),
    )
    named = Subject.named_by(event)
    if issue is None:
        await services.journal.add("decision", named, "Ignored an issue that is confidential or gone.")
        return None
    repository = Repository(services, named, file)
    base = "" if repository.problem else repository.config.issues.base_branch
    subject = Subject(event.repo, base or default, event.repo.id, issue=number)
    return Situation(event, repository, None, subject, retry, issue=issue)
