"""The contract suite's stage: a simulated forge, a repository on it, and our adapter for that repository."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import pytest

from pipeline_worker.forge.forges import Forges
from pipeline_worker.settings import Settings

ROWS = "".join(f"row {number}\n" for number in range(1, 31))


@dataclass
class Stage:
    site: Any
    repo: Any
    forges: Forges

    def __post_init__(self):
        self.forge = self.forges.open(self.repo.model)
        self.on_github = self.site.name == "github"
        self.author, self.maintainer, self.outsider = map(
            self.site.add_user, ("author", "maintainer", "outsider")
        )
        self.repo.grant(self.author, "write")
        self.repo.grant(self.maintainer, "maintain")

    def pass_time(self, **span):
        self.site.clock_offset += timedelta(**span)

    async def open_change(self, branch="feature", files=None, user=None, **options):
        """By default it rewrites rows 10 and 11. Gives the forge's side of it, and ours."""
        files = files or {"rows.txt": ROWS.replace("row 10\nrow 11\n", "ten\neleven\n")}
        change = await self.repo.open_change(user or self.author, branch, files, **options)
        await self.site.settle()
        return change, await self.forge.change(change.number)


@pytest.fixture(params=["github", "gitlab"])
def forge_name(request):
    return request.param


@pytest.fixture
def site_options():
    """Parametrise this to set the forge up otherwise."""
    return {}


@pytest.fixture
async def stage(forge_name, site_options, tmp_path, monkeypatch, check_specs):
    from pipeline_worker.simulator.forges import simulate

    async with simulate(forge_name, tmp_path, **site_options) as site:
        for name, value in site.environment().items():
            monkeypatch.setenv(name, value)
        path = "acme/app" if forge_name == "github" else "acme/tools/deep/app"
        repo = await site.create_repository(path, {"rows.txt": ROWS, "old name.txt": ROWS.upper()})
        async with Forges(Settings(), clock=lambda: site.now().timestamp()) as forges:
            yield Stage(site, repo, forges)
    assert site.unknown_requests == []
    assert site.quick_actions == []
    check_specs(site)


@pytest.fixture(scope="session")
def check_specs(request):
    """With the real data, every request and answer is also held against the forge's published spec."""
    if request.config.getoption("--data") is None:
        return lambda site: None
    from tests.simulator.specs import check_against_specs

    return partial(check_against_specs, data=request.getfixturevalue("data"))
