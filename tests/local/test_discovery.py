"""Forge, project, token and agent, found with no configuration."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline_worker.errors import BadInput
from workers.local.discovery import find_forge, with_agent
from workers.local.place import Place
from workers.local.remotes import Site, find_site, parse_address

GITHUB, GITLAB = "https://github.com", "https://gitlab.com"
PREFIXED = {"gitlab": "https://code.example.com/lab"}
ENTERPRISE = {"github": "https://code.example.com/api/v3"}


@pytest.mark.parametrize(
    ("remote", "configured", "site"),
    [
        ("https://github.com/acme/shop.git", {}, ("github", GITHUB, "acme/shop")),
        ("https://me:secret@www.GitHub.com:443/acme/shop/", {}, ("github", GITHUB, "acme/shop")),
        ("git@github.com:acme/shop.git", {}, ("github", GITHUB, "acme/shop")),
        ("ssh://git@ssh.github.com:443/acme/shop.git", {}, ("github", GITHUB, "acme/shop")),
        ("gitlab.com:/a/b/c/shop.git", {}, ("gitlab", GITLAB, "a/b/c/shop")),
        ("git@gitlab.com:a/shop.git", ENTERPRISE, ("gitlab", GITLAB, "a/shop")),
        ("ssh://git@gitlab.example.com:2222/a/b", {}, ("gitlab", "https://gitlab.example.com", "a/b")),
        ("http://gitlab.example.com:8443/a/b", {}, ("gitlab", "https://gitlab.example.com:8443", "a/b")),
        ("https://code.example.com/lab/a/b/c.git", PREFIXED, ("gitlab", PREFIXED["gitlab"], "a/b/c")),
        ("git@code.example.com:lab/c.git", PREFIXED, ("gitlab", PREFIXED["gitlab"], "lab/c")),
        ("git@ssh.example.com:a/c.git", PREFIXED, ("gitlab", PREFIXED["gitlab"], "a/c")),
        ("https://code.example.com/acme/shop", ENTERPRISE, ("github", ENTERPRISE["github"], "acme/shop")),
        ("/srv/git/acme/shop.git", ENTERPRISE, ("github", ENTERPRISE["github"], "acme/shop")),
        ("https://code.example.com/a/b", {}, (None, "https://code.example.com", "a/b")),
        ("../elsewhere", {}, None),
    ],
)
def test_the_remote_names_forge_host_and_project(remote, configured, site):
    assert find_site([parse_address(remote)], configured) == (site and Site(*site))


@given(st.lists(st.sampled_from([*"a.:/@[]%\n", "://", "https", "ssh", "99999", ".git"]), max_size=12))
def test_any_remote_gives_a_site_or_none(parts):
    site = find_site([parse_address("".join(parts))], {})

    assert site is None or site.url.startswith("https://")


@pytest.fixture
def seat(folder_desk):
    """A repository, and a PATH with git alone. Nothing here makes a request."""
    desk = folder_desk
    desk.git("init", "-q")
    (programs := desk.root / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    desk.environment["PATH"] = str(programs)

    def install(name, script):
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)

    async def find(remote, **variables):
        desk.git("config", "remote.origin.url", remote)
        desk.environment |= variables
        with desk.seated():
            found = await find_forge(desk.settings, await Place.at(desk.folder))
        own = getattr(found.settings, found.forge)
        return own.url, found.project, own.token.get_secret_value()

    desk.install, desk.find = install, find
    return desk


async def test_the_token_comes_from_settings_then_variables_then_a_login(seat):
    remote = "git@github.com:acme/shop.git"
    seat.install("gh", '[ "$4" = github.com ] && echo from-gh')

    assert await seat.find(remote) == (GITHUB, "acme/shop", "from-gh")
    assert (await seat.find(remote, GITHUB_TOKEN="from-variable"))[2] == "from-variable"
    assert (await seat.find(remote, PIPELINE_WORKER_GITHUB__TOKEN="from-settings"))[2] == "from-settings"


@pytest.mark.parametrize("host", ["gitlab.example.com", "github.com.example.com", "code.example.com"])
async def test_a_token_never_goes_to_a_host_that_it_is_not_for(seat, host):
    seat.install("gh", 'echo "$GH_ENTERPRISE_TOKEN"')
    seat.install("glab", 'echo "$GITLAB_TOKEN"')
    names = ["GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN"]
    names += ["PIPELINE_WORKER_GITHUB__TOKEN", "PIPELINE_WORKER_GITLAB__TOKEN"]

    with pytest.raises(BadInput, match=f"{host}.*__URL"):
        await seat.find(f"https://{host}/acme/shop.git", **dict.fromkeys(names, "for-another"))


async def test_a_login_or_a_host_variable_tells_which_forge_a_host_is(seat):
    remote, expected = "git@code.example.com:a/b/c.git", ("https://code.example.com", "a/b/c")
    seat.install("glab", '[ "$5" = code.example.com ] && echo from-glab')

    assert await seat.find(remote) == (*expected, "from-glab")
    assert await seat.find(remote, GITLAB_HOST="code.example.com", GITLAB_TOKEN="own") == (*expected, "own")


async def test_rewritten_addresses_and_ssh_aliases_are_followed(seat):
    seat.git("config", "url.https://gitlab.com/.insteadOf", "lab:")
    seat.git("config", "url./srv/mirror/.insteadOf", "https://github.com/")
    seat.install("ssh", '[ "$2" = work ] && echo hostname github.com')
    seat.environment |= {"GITLAB_TOKEN": "lab", "GH_TOKEN": "hub"}

    assert await seat.find("lab:a/b") == (GITLAB, "a/b", "lab")
    assert await seat.find("https://github.com/a/b") == (GITHUB, "a/b", "hub")
    assert await seat.find("git@work:a/b") == (GITHUB, "a/b", "hub")


async def test_the_agent_comes_from_settings_then_a_key_then_what_is_installed(seat):
    seat.no_agent()
    seat.install("codex", "")

    def chosen(**variables):
        seat.environment |= variables
        with seat.seated():
            return with_agent(seat.settings).agent.name

    assert chosen() == "codex"
    assert chosen(OPENAI_API_KEY="dummy") == "builtin"
    assert chosen(PIPELINE_WORKER_AGENT__NAME="pi") == "pi"


@pytest.mark.forge_options(prefix="/lab")
@pytest.mark.parametrize("desk", ["gitlab"], indirect=True)
async def test_a_subgroup_on_a_gitlab_under_a_prefix_is_found(desk):
    repo = await desk.project(path="acme/tools/shop")

    async with desk.local() as local:
        assert (local.repo.id, local.user.login) == (repo.id, "author")
