"""Whose word counts."""

import asyncio

from pipeline_worker.forge.markers import opened_by_us
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.model import Change, User

NO_WRITER = "it came from a bot, or from somebody with no write access"


async def is_our_own(forge: Forge, change: Change) -> bool:
    """By marker too, since with a personal token we share an account with a person."""
    return opened_by_us(change, (await forge.identity()).user)


async def is_writer(forge: Forge, user: User | None) -> bool:
    """A person with write access, now. No bot is one, whatever its role."""
    if user is None or user.bot:
        return False
    bot, can_write = await asyncio.gather(forge.is_bot(user), forge.can_write(user))
    return can_write and not bot
