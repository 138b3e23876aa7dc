"""Orders about a repository as a whole."""

from typing import Any

from pipeline_worker.memory import Memory, one_line, revise_memory
from pipeline_worker.orders import Configuration, EditMemory, ReadConfiguration
from pipeline_worker.settings.repository import CONFIG_FILE
from pipeline_worker.store.lane import Subject
from pipeline_worker.text.secrets import mask_known
from workers.orders.errand import Errand, Reply
from workers.repository import Repository


async def read_configuration(errand: Errand, _wish: ReadConfiguration) -> Reply:
    services, repo = errand.services, errand.repo
    file = await services.forges.open(repo).read_file(CONFIG_FILE)
    repository = Repository(services, Subject(repo, "", repo.id), file)
    settings = None if repository.problem else _in_effect(repository)
    text = None if file is None else file.decode("utf-8-sig", errors="replace")
    return Reply(data=Configuration(settings, text, repository.problem, repository.shadow))


def _in_effect(repository: Repository) -> dict[str, Any]:
    """With the operator's limit wherever the file names none, or a higher one."""
    shown, operator = repository.config.model_dump(mode="json"), repository.services.settings
    for section, name, most in (
        (shown["ci"], "attempts", operator.limits.attempts),
        (shown["budget"], "run", operator.limits.run),
        (shown["budget"], "day", operator.limits.repository),
        (shown, "long_jobs", operator.worker.long_jobs_per_repository),
    ):
        section[name] = min(section[name] or most, most)
    return shown | {"shadow": repository.shadow}


async def edit_memory(errand: Errand, wish: EditMemory) -> Reply:
    by, now, fact = errand.order.by.name, errand.services.now(), wish.fact
    text = one_line(mask_known(wish.text, errand.services.secrets()))

    def edited(memory: Memory) -> Memory:
        if fact is None:
            return memory.adding([text], by, now)
        return memory.editing(fact, text, by, now) if text else memory.removing(fact)

    await revise_memory(errand.services.records, errand.repo, edited)
    if fact is None:
        return Reply(f"Added to the memory: {text}")
    return Reply(f"Changed fact {fact} to: {text}" if text else f"Removed fact {fact} from the memory.")
