import pytest

from tests.access.visitors import dashboard, serving


@pytest.fixture
async def site(world):
    await world.project()
    async with dashboard(world) as site:
        yield site


@pytest.fixture
async def bare(redis_url):
    """A `web` with nothing but Redis: no forge, and no worker."""
    async with serving(redis_url) as site:
        yield site
