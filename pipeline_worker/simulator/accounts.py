"""People, bots and what they may do."""

from dataclasses import dataclass
from typing import Literal

from pipeline_worker.model import User

Role = Literal["none", "read", "triage", "write", "maintain", "admin"]
ROLES: tuple[Role, ...] = ("none", "read", "triage", "write", "maintain", "admin")


def at_least(role: Role, needed: Role) -> bool:
    return ROLES.index(role) >= ROLES.index(needed)


@dataclass(frozen=True)
class Account:
    id: int
    login: str
    email: str
    bot: bool = False

    @property
    def model(self) -> User:
        return User(self.id, self.login, self.bot)
