"""The state that both simulated forges share, and what each must add to it."""

from __future__ import annotations

import asyncio
import itertools
import uuid
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline_worker.model import ForgeName
from pipeline_worker.simulator.accounts import Account, Role
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.ci import Ci, JobSpec, Pipeline
from pipeline_worker.simulator.conversation import Comment, Thread, Topic
from pipeline_worker.simulator.gitstore import Commit, Files
from pipeline_worker.simulator.happenings import Happening
from pipeline_worker.simulator.markup import mentions_in
from pipeline_worker.simulator.oauth import OAuth
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.runner import Script
from pipeline_worker.simulator.traffic import Fault, Traffic
from pipeline_worker.simulator.webhooks import Courier, Delivery

if TYPE_CHECKING:
    from pipeline_worker.simulator.routing import Answer, Call, Routes

PARALLEL_JOBS = 8
FIRST_USER_ID = 7001


@dataclass(frozen=True)
class Options:
    bot_login: str = "pipeline-worker"
    owner: str = "acme"
    """The organisation that owns the GitHub App."""
    prefix: str = ""
    """A path that GitLab lives under, such as `/gitlab`."""
    port: int = 0
    permissions: Mapping[str, str] | None = None
    """The GitHub App's, in place of the usual ones."""
    personal_token: bool = False
    """The bot is an ordinary account with a token, and no App."""
    signing_token: bool = False
    """GitLab signs its webhooks, besides sending the secret token."""
    signs_api_commits: bool = True
    """Whether GitLab is set up to sign the commits that it makes."""
    authors_approve: bool = False
    """GitLab's free tier lets an author approve their own change."""
    unchecked_reads: int = 0
    """How many reads of a change, after each push, say that conflicts are still being looked for."""


class SimulatedForge(Traffic, ABC):
    name: ForgeName
    bot: Account

    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__()
        self.folder = folder
        self.options = options
        self.url = ""
        """The web address, once it is being served."""
        self.storage_url = ""
        """Another origin, which GitHub's logs are downloaded from."""
        self.webhook_secret = "simulated-webhook-secret"
        self.clock_offset = timedelta()
        # Large enough to break a client that assumes 32 bits, or confuses an id with a number.
        self._ids = itertools.count(3_000_000_001)
        self.users: dict[str, Account] = {}
        self.tokens: dict[str, Account] = {}
        """Personal tokens."""
        self.groups: dict[str, dict[Account, Role]] = {}
        self.repositories: list[Repository] = []
        self.pipelines: list[Pipeline] = []
        self.signed: set[str] = set()
        self.pusher: dict[str, Account] = {}
        """Who first brought each commit."""
        self.mentions: list[tuple[Account, str]] = []
        """Who notified which name."""
        self.closing_references: list[tuple[Account, str]] = []
        """Who wrote a closing keyword, in a commit or a description, before which reference."""
        self.quick_actions: list[tuple[Account, str]] = []
        """Who had GitLab run which command."""
        self.deliveries: list[Delivery] = []
        self.runners = asyncio.Semaphore(PARALLEL_JOBS)
        self.crashes: list[BaseException] = []
        """Errors in the simulator itself, or in a job's function."""
        self._pending: set[asyncio.Future[None]] = set()
        self._courier = Courier(self.webhook_headers)
        self.webhook_url = ""
        self.owner = self.add_user("owner")
        self.oauth = OAuth(self)

    # Setting the scene

    def now(self) -> datetime:
        return datetime.now(UTC) + self.clock_offset

    def next_id(self) -> int:
        return next(self._ids)

    def add_user(self, login: str, bot: bool = False) -> Account:
        """The account with that login, made if need be. A GitHub bot's login gains `[bot]`."""
        if bot and self.name == "github":
            login = login.removesuffix("[bot]") + "[bot]"
        if login not in self.users:
            number = FIRST_USER_ID + len(self.users)
            joint = "+" if self.name == "github" else "-"
            self.users[login] = Account(
                number, login, f"{number}{joint}{login}@users.noreply.example.com", bot
            )
        return self.users[login]

    def token_for(self, user: Account) -> str:
        token = f"{'ghp_' if self.name == 'github' else 'glpat-'}simulated{user.id:027}"
        self.tokens[token] = user
        return token

    async def create_repository(
        self,
        path: str,
        files: Files | None = None,
        jobs: Mapping[str, Script | JobSpec] | None = None,
        git_dir: Path | None = None,
        *,
        default_branch: str = "main",
        private: bool = True,
        installed: bool = True,
        empty: bool = False,
        **ci: Any,
    ) -> Repository:
        """`ci` holds settings of `Ci`. The first commit starts no pipeline and sends no webhook."""
        repo = Repository(self, path, default_branch, git_dir)
        repo.private, repo.installed, repo.ci = private, installed, Ci(repo, dict(jobs or {}), **ci)
        repo.grant(self.owner, "admin")
        if installed:
            repo.grant(self.bot, "write")
        if not empty:
            sha = await repo.git.commit(self.owner, "Start the project\n", [], files or {})
            await repo.git.resolve(sha)
            repo.git.set_ref(f"refs/heads/{default_branch}", sha)
            self.signed.add(sha)
        self.repositories.append(repo)
        return repo

    def find_repository(self, key: str) -> Repository | None:
        """By id, by path, or by a path that it used to have."""
        live = [repo for repo in self.repositories if not repo.deleted]
        found = [repo for repo in live if key.lower() in (str(repo.id), repo.path.lower())]
        return next(iter(found or [repo for repo in live if key in repo.former_paths]), None)

    def find_user(self, *, email: str = "", id: int = 0) -> Account | None:
        return next((user for user in self.users.values() if user.email == email or user.id == id), None)

    @property
    def open_changes(self) -> list[Change]:
        return [change for repo in self.repositories for change in repo.changes if change.state == "open"]

    def notice_mentions(self, user: Account, text: str) -> None:
        self.mentions += [(user, name) for name in mentions_in(text)]

    # Background work

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._pending.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._pending.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.crashes.append(error)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Count as busy while something is under way that will end in webhooks or CI."""
        mark: asyncio.Future[None] = asyncio.Future()
        self._pending.add(mark)
        try:
            yield
        finally:
            self._pending.discard(mark)
            mark.cancel()

    @property
    def busy(self) -> bool:
        """Whether CI is running or webhooks are in flight."""
        return bool(self._pending)

    async def settle(self) -> None:
        while self._pending:
            await asyncio.wait(self._pending)
        if self.crashes:
            raise self.crashes.pop(0)

    async def stop(self) -> None:
        while self._pending:
            for task in self._pending:
                task.cancel()
            await asyncio.wait(self._pending)
            self._pending = {task for task in self._pending if not task.done()}
        await self._courier.close()

    # Webhooks

    def send_webhooks_to(self, base_url: str | None) -> None:
        """With None, webhooks are recorded but lost."""
        self.webhook_url = f"{base_url.rstrip('/')}/webhooks/{self.name}" if base_url else ""

    def deliver(self, repo: Repository, event: str, payload: dict[str, Any]) -> None:
        if repo.installed:
            self.dispatch(Delivery(self.next_id(), str(uuid.uuid4()), event, payload, self.now(), repo.id))

    def dispatch(self, delivery: Delivery) -> asyncio.Task[None] | None:
        self.deliveries.append(delivery)
        if self.webhook_url:
            return self.spawn(self._courier.post(self.webhook_url, delivery))
        delivery.headers = self.webhook_headers(delivery)
        return None

    def another_attempt(self, delivery: Delivery) -> Delivery:
        return replace(delivery, id=self.next_id(), time=self.now(), redelivery=True, status=0)

    async def redeliver(self, delivery: Delivery) -> Delivery:
        again = self.another_attempt(delivery)
        if sending := self.dispatch(again):
            await sending
        return again

    # What differs between the forges

    def installation_id(self, repo: Repository) -> int | None:
        return None

    def bot_token(self) -> str:
        """A token that acts as the bot, for a story that calls the API or git itself."""
        return self.token_for(self.bot)

    def expire_tokens(self) -> None:
        """End the life of every short-lived token. GitLab has none."""

    @abstractmethod
    def environment(self) -> dict[str, str]:
        """The variables that point the product at this forge."""

    @abstractmethod
    def routes(self) -> list[Routes]: ...

    @abstractmethod
    def admit(self, call: Call[Any]) -> None:
        """Authenticate an API call, find its repository, and raise `Refusal` unless it is allowed."""

    @abstractmethod
    def admit_git(self, username: str, password: str, repo: Repository, *, push: bool) -> Account | None:
        """Raise `Refusal` unless these credentials may fetch or push. None is an anonymous reader."""

    @abstractmethod
    async def push_refusal(
        self, repo: Repository, user: Account, branch: str, commits: list[Commit], token: str
    ) -> str | None:
        """Why a branch may not take these new commits, in the forge's words."""

    @abstractmethod
    def error(self, status: int, message: str = "") -> Answer: ...

    @abstractmethod
    def rate_limited(self, fault: Fault) -> Answer: ...

    @abstractmethod
    def announce(self, happening: Happening) -> None: ...

    @abstractmethod
    def webhook_headers(self, delivery: Delivery) -> dict[str, str]: ...

    @abstractmethod
    def topic_url(self, topic: Topic) -> str: ...

    @abstractmethod
    async def reply(self, thread: Thread, user: Account, text: str) -> Comment: ...
