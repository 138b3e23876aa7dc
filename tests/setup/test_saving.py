"""Saving settings into a file that a person also edits."""

import subprocess

import pytest

from bot.setup import answers
from bot.setup.export import exported
from bot.setup.keeper import Keeper
from pipeline_worker.errors import BadInput
from pipeline_worker.settings.load import config_path, load_settings
from pipeline_worker.settings.save import save_settings
from pipeline_worker.simulator.model import scripted_model

OWN = "# Mine\nlimits:\n  run: 2  # enough\n"


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "pipeline-worker").mkdir()
    return {"XDG_CONFIG_HOME": str(tmp_path)}


@pytest.mark.parametrize(
    "content", [OWN.encode(), b"\xef\xbb\xbf" + OWN.replace("\n", "\r\n").encode(), b"# Mine"]
)
def test_comments_and_other_keys_stay_and_odd_values_come_back_unchanged(environment, content):
    config_path(environment).write_bytes(content)
    before = load_settings(environment=environment)

    path = save_settings(
        {"github": {"private_key": "a: b\n# c", "token": "123"}, "shadow": True}, environment
    )
    save_settings({"shadow": None}, environment)

    after = load_settings(environment=environment)
    assert (after.limits, after.shadow) == (before.limits, False)
    assert [one.get_secret_value() for one in (after.github.private_key, after.github.token)] == [
        "a: b\n# c",
        "123",
    ]
    assert "# Mine" in path.read_text()


def test_a_bad_value_is_refused_and_the_file_is_left_as_it_was(environment):
    config_path(environment).write_text(OWN)

    with pytest.raises(BadInput, match=r"limits\.run"):
        save_settings({"limits": {"run": -1}}, environment)

    assert config_path(environment).read_text() == OWN


@pytest.mark.parametrize("secret", ["pa$$word$HOME`id`", "clé #1", 'it\'s "a\\nb"', "two\nlines"])
def test_an_exported_value_comes_back_unchanged(secret, tmp_path):
    given = {"PIPELINE_WORKER_AGENT__MODEL": secret}
    settings, file = load_settings(environment=given), tmp_path / "worker.env"
    file.write_text(exported(settings, file.name), encoding="utf-8")

    assert load_settings(file, environment={}).agent == settings.agent
    if "'" not in secret:
        script = '. "$0"; printf %s "$PIPELINE_WORKER_AGENT__MODEL"'
        assert subprocess.check_output(["/bin/sh", "-c", script, file], env={}).decode() == secret


async def test_changing_the_model_keeps_the_saved_key_but_no_other_server_gets_it(environment):
    async with scripted_model() as model:
        server = f"{model.url}/v1"
        save_settings({"agent": {"api_key": "kept", "base_url": server, "model": "small"}}, environment)
        keeper = Keeper(lambda saved: load_settings(environment=environment, saved=saved), environment)

        async def key_after(base_url):
            form = {"api_key": "", "model": "large", "base_url": base_url}
            return (await answers.model(keeper, form))["agent"]["api_key"]

        assert [await key_after(url) for url in (server, f"{model.url}/other/v1")] == ["kept", None]
