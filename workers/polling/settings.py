"""The settings that `serve` polls with."""

from collections.abc import Mapping, Sequence

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.forges import NAMES, Forges
from pipeline_worker.settings import Settings
from pipeline_worker.settings.section import Section
from workers.local.discovery import credentials_for, with_agent


async def usual_credentials(settings: Settings, flag: bool) -> dict[str, Section]:
    """By forge, those that the command line would find. They are looked for only if polling has no others."""
    if not (flag or settings.poll.enabled) or Forges(settings).configured:
        return {}
    found = {name: await credentials_for(settings, name, settings.of_forge(name).url) for name in NAMES}
    return {name: section for name, section in found.items() if section}


def with_polling(
    settings: Settings, flag: bool, repositories: Sequence[str], usual: Mapping[str, Section]
) -> Settings:
    if not (flag or settings.poll.enabled):
        if repositories:
            raise BadInput(f"`{repositories[0]}` would be a repository to poll. Add --poll, or leave it out.")
        return settings
    chosen = [name for written in repositories for name in written.split(",") if name]
    poll = settings.poll.model_copy(
        update={"enabled": True, "repositories": chosen or settings.poll.repositories}
    )
    settings = settings.model_copy(update={"poll": poll, **({} if Forges(settings).configured else usual)})
    return with_agent(settings) if poll.own_login else settings
