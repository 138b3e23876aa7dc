"""From settings to a usable forge, without any request."""

import re
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pydantic import ValidationError
from ruamel.yaml import YAML

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.github.host import Addresses
from pipeline_worker.forge.webhooks.github import REDUCERS
from pipeline_worker.model import Repo
from pipeline_worker.settings import Settings
from pipeline_worker.settings.forges import GitHubSettings, GitLabSettings

ROOT = Path(__file__).parents[2]
ON_GITHUB = Repo("github", 1, "acme/app")
ON_GITLAB = Repo("gitlab", 1, "acme/app")


def forges_with(github=None, gitlab=None):
    return Forges(Settings(github=GitHubSettings(**github or {}), gitlab=GitLabSettings(**gitlab or {})))


@pytest.fixture(scope="module")
def pem():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


@pytest.mark.parametrize(
    ("given", "web", "rest", "graphql"),
    [
        ("https://github.com/", "github.com", "api.github.com", "api.github.com/graphql"),
        ("API.GitHub.com", "github.com", "api.github.com", "api.github.com/graphql"),
        ("https://acme.ghe.com", "acme.ghe.com", "api.acme.ghe.com", "api.acme.ghe.com/graphql"),
        ("https://api.acme.ghe.com", "acme.ghe.com", "api.acme.ghe.com", "api.acme.ghe.com/graphql"),
        ("https://git.test:8443", "git.test:8443", "git.test:8443/api/v3", "git.test:8443/api/graphql"),
        ("https://api.test/api/v3/\n", "api.test", "api.test/api/v3", "api.test/api/graphql"),
    ],
)
def test_githubs_url_may_be_the_web_or_the_api_address(given, web, rest, graphql):
    found = Addresses.of(GitHubSettings(url=given).url)

    assert [found.web, found.rest, found.graphql] == [f"https://{each}" for each in (web, rest, graphql)]


@pytest.mark.parametrize(
    "values",
    [
        {"url": "https://bot:hunter2@git.test"},
        {"url": "ssh://git.test/hunter2"},
        {"url": "https://git.test?token=hunter2"},
        {"token": "hunter2\nX-Header: 1"},
    ],
)
def test_a_bad_setting_is_refused_without_being_shown(values):
    with pytest.raises(ValidationError) as failure:
        GitLabSettings(**values)
    assert "hunter2" not in str(failure.value)


async def test_a_forge_without_credentials_names_its_settings():
    async with forges_with(github={"token": " \n"}, gitlab={"token": "\ufeffglpat-one\r\n"}) as forges:
        assert forges.configured == ["gitlab"]
        assert forges.secrets() == {"glpat-one"}
        assert forges.open(ON_GITLAB).dialect.noun == "merge request"
        with pytest.raises(BadInput, match="PIPELINE_WORKER_GITHUB__APP_ID"):
            forges.open(ON_GITHUB)


@pytest.mark.parametrize("form", ["text", "one line", "file from Windows"])
async def test_the_apps_key_is_taken_as_people_save_it(pem, form, tmp_path):
    file = tmp_path / "key.pem"
    file.write_text(pem, encoding="utf-8-sig", newline="\r\n")
    key = {"text": pem, "one line": pem.replace("\n", "\\n"), "file from Windows": str(file)}[form]

    async with forges_with(github={"app_id": 12, "private_key": key}) as forges:
        assert forges.open(ON_GITHUB).dialect.unwritable == (".github/workflows/**",)
        assert pem.strip() in forges.secrets()


@pytest.mark.parametrize(
    ("github", "remedy"),
    [
        ({"app_id": "12"}, "needs both"),
        ({"app_id": "12", "private_key": "hunter2" * 900}, "readable file"),
        ({"app_id": "12", "private_key": "-----BEGIN hunter2"}, "Generate one"),
    ],
)
async def test_a_broken_app_is_explained_and_spares_the_other_forge(github, remedy):
    async with forges_with(github=github, gitlab={"token": "glpat-one"}) as forges:
        assert forges.open(ON_GITLAB).repo == ON_GITLAB
        with pytest.raises(BadInput, match=remedy) as failure:
            forges.open(ON_GITHUB)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("path", ["acme", "acme/..", "../user", "acme/app?x=1", "acme/app/pulls"])
async def test_a_repositorys_path_cannot_steer_a_request(path):
    async with forges_with(github={"token": "ghp_one"}) as forges:
        with pytest.raises(BadInput, match="owner/name"):
            forges.open(Repo("github", 1, path))


def test_the_manifest_and_the_manual_agree():
    manifest = YAML(typ="safe").load(ROOT / "app.yml")
    manual = (ROOT / "docs/forges.md").read_text()

    permissions = re.findall(r"^\| `(\w+)` \| (read|write) \|", manual, re.MULTILINE)
    events = re.findall(r"^\| `([a-z_]+)` \| [^|]+ \|$", manual, re.MULTILINE)

    assert dict(permissions) == manifest["default_permissions"]
    assert events == manifest["default_events"]
    assert set(events) <= set(REDUCERS)


def test_a_repositorys_token_is_for_one_forge_only():
    def configured(**access):
        return Forges(Settings(repositories={"access": {"acme/*": access}})).configured

    assert (configured(token="glpat-1"), configured(token="ghp_1")) == (["gitlab"], ["github"])
    assert configured(token="plain", forge="GitLab") == ["gitlab"]
    with pytest.raises(BadInput, match="Add `forge: github` or"):
        configured(token="plain")
