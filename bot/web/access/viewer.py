"""Who is asking, and what they may see."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from pipeline_worker.errors import Refused
from pipeline_worker.forge.signin import Reach
from pipeline_worker.model import Repo
from pipeline_worker.orders import Sender
from pipeline_worker.settings.patterns import matches

Scope = Literal["pipelines:read", "pipelines:write", "approvals:decide"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


def digest_of(secret: str) -> str:
    """Our secrets are long and random, so a fast hash protects them."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Viewer:
    sender: Sender
    reach: Mapping[str, Reach] | None
    """By repository key. None is the operator's, which has no bounds."""
    scopes: tuple[Scope, ...] = SCOPES
    patterns: tuple[str, ...] = ()
    """What an API token is limited to."""
    csrf: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        return self.sender.name

    @property
    def operator(self) -> bool:
        """In person, and not through an API token."""
        return self.reach is None and not self.sender.token

    def covers(self, path: str) -> bool:
        return not self.patterns or any(matches(path, pattern) for pattern in self.patterns)

    def sees(self, repo: Repo) -> bool:
        if self.reach is None:
            return self.covers(repo.path)
        return repo.key in self.reach and self.covers(self.reach[repo.key].repo.path)

    def may_write(self, repo: Repo) -> bool:
        """Enough to decide whether to show a button. A worker asks the forge before it acts."""
        return self.sees(repo) and (self.reach is None or self.reach[repo.key].writable)

    def require(self, scope: Scope) -> None:
        if scope not in self.scopes:
            raise Refused(f"This token lacks the scope {scope}. Create one that has it.")


OPERATOR = Viewer(Sender(), None)
