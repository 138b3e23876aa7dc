"""The webhook endpoints: verify, reduce, store, and only then answer."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog
from aiohttp import web
from pydantic import SecretStr

from bot.web.bodies import BodyReader
from bot.web.site import Site
from pipeline_worker.errors import BadInput, RetryLater
from pipeline_worker.events import Event
from pipeline_worker.forge.webhooks import github, gitlab, installations
from pipeline_worker.forge.webhooks.origin import origin
from pipeline_worker.forge.webhooks.payload import Headers, Ignored, Unreadable
from pipeline_worker.model import ForgeName
from pipeline_worker.settings import Settings
from pipeline_worker.store.deliveries import Delivery
from pipeline_worker.store.intake import Intake

log = structlog.get_logger()

WARNING_SECONDS = 10


@dataclass(frozen=True)
class Hook:
    """How one forge's deliveries are checked and read."""

    forge: ForgeName
    configured: bool
    verify: Callable[[Headers, bytes], bool]
    reduce: Callable[[Headers, bytes, float], Event]

    @property
    def path(self) -> str:
        return f"/webhooks/{self.forge}"

    @property
    def secret_variable(self) -> str:
        return f"PIPELINE_WORKER_{self.forge.upper()}__WEBHOOK_SECRET"


def hooks(settings: Settings) -> list[Hook]:
    hub_secret, lab_secret = _reveal(settings.github.webhook_secret), _reveal(settings.gitlab.webhook_secret)
    signing_token = _reveal(settings.gitlab.signing_token)
    key = gitlab.signing_key(signing_token) if signing_token else b""
    return [
        Hook(
            "github",
            bool(hub_secret),
            lambda headers, body: github.verify(headers, body, hub_secret),
            lambda headers, body, now: (
                installations.reduce(headers, body, now) or github.reduce(headers, body, now)
            ),
        ),
        Hook(
            "gitlab",
            bool(lab_secret or key),
            lambda headers, body: gitlab.verify(headers, body, lab_secret, key),
            gitlab.reduce,
        ),
    ]


def _reveal(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


class Endpoint:
    """Each answer says what happened, since the forge shows it in the hook's delivery log."""

    def __init__(self, hook: Hook, site: Site, bodies: BodyReader, intake: Intake) -> None:
        self._hook, self._bodies, self._intake = hook, bodies, intake
        self._site, self._settings = site, site.settings
        self._quiet_until: dict[int, float] = {}

    async def receive(self, request: web.Request) -> web.Response:
        if self._settings is not self._site.settings:
            self._settings = self._site.settings
            self._hook = next(hook for hook in hooks(self._settings) if hook.forge == self._hook.forge)
        hook = self._hook
        if not hook.configured:
            return self._warn(401, f"No webhook secret is configured. Set {hook.secret_variable}.")
        body = await self._bodies.read(request)
        if not hook.verify(request.headers, body):
            return self._warn(401, "The signature or token is missing, wrong or stale. Check the secret.")
        try:
            new = await self._intake.store(hook.reduce(request.headers, body, self._site.now()))
        except Ignored as reason:
            repo, what, id = origin(hook.forge, request.headers, body)
            self._intake.note(Delivery(self._site.now(), id, repo, what, f"Ignored, as {reason}."))
            if isinstance(reason, Unreadable):
                return self._warn(202, f"ignored: {reason}")
            # Not an error: GitLab switches a hook off after four of those.
            return web.Response(status=202, text=f"ignored: {reason}")
        except BadInput as problem:
            return self._warn(400, str(problem))
        except RetryLater as problem:
            return self._warn(503, "The event could not be stored. Send it again.", cause=str(problem))
        return web.Response(status=202, text="queued" if new else "duplicate")

    def _warn(self, status: int, answer: str, **details: str) -> web.Response:
        # Anyone can cause some of these, and must not be able to fill the log.
        now = time.monotonic()
        if now >= self._quiet_until.get(status, now):
            self._quiet_until[status] = now + WARNING_SECONDS
            log.warning("webhook not queued", forge=self._hook.forge, status=status, answer=answer, **details)
        return web.Response(status=status, text=answer)
