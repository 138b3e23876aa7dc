import pytest
from structlog.testing import capture_logs

from tests.world import open_world


@pytest.fixture(params=["github", "gitlab"])
async def polled(request, tmp_path, redis_url):
    """A world with a personal token and no webhooks. `world.me` is the person whose token it is."""
    options = {"poll": True, "personal_token": True, "bot_login": "operator"}
    with capture_logs() as logs:
        async with open_world(request.param, tmp_path, redis_url, **options) as world:
            world.me, world.logs = world.forge.bot, logs
            yield world
    assert [entry for entry in logs if entry["log_level"] == "error"] == []
    assert (world.forge.unknown_requests, world.model.unexpected) == ([], [])
