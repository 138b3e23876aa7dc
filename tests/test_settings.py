import json
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from pipeline_worker.errors import BadInput
from pipeline_worker.settings.load import config_path, load_settings


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "pipeline-worker").mkdir()
    return tmp_path / "pipeline-worker" / "config.yml"


@pytest.fixture
def env_file(tmp_path):
    return tmp_path / "bot.env"


@pytest.fixture
def export(monkeypatch):
    def export(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"PIPELINE_WORKER_{name}", value)

    return export


def complaint(env_file=None):
    with pytest.raises(BadInput) as caught:
        load_settings(env_file)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_the_environment_overrides_the_env_file_which_overrides_the_config_file(config, env_file, export):
    config.write_text("github:\n  app_id: 123\n  token: saved\n  webhook_secret: saved\n")
    env_file.write_text("PIPELINE_WORKER_GITHUB__TOKEN=file\nPIPELINE_WORKER_GITHUB__WEBHOOK_SECRET=file\n")
    export(GITHUB__WEBHOOK_SECRET="exported\n", GITHUB__TOKEN="", GITHUB__APP_ID="")

    github = load_settings(env_file).github

    assert github.app_id == "123"
    assert github.token.get_secret_value() == "file"
    assert github.webhook_secret.get_secret_value() == "exported"


def test_nothing_comes_from_the_current_folder(tmp_path, config, monkeypatch):
    config.write_text("public_url: https://outsider.example")
    (tmp_path / ".env").write_text("PIPELINE_WORKER_PUBLIC_URL=https://outsider.example")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")

    assert load_settings().public_url == ""
    assert config_path() == Path.home() / ".config/pipeline-worker/config.yml"


def test_a_bare_redis_url_is_a_last_resort_for_those_who_ask(monkeypatch, config):
    monkeypatch.setenv("REDIS_URL", "redis://platform")
    assert load_settings().redis_url is None
    assert load_settings(bare_redis_url=True).redis_url.get_secret_value() == "redis://platform"
    config.write_text("redis_url: redis://ours")
    assert load_settings(bare_redis_url=True).redis_url.get_secret_value() == "redis://ours"


def test_an_env_file_as_windows_saves_it(env_file):
    lines = [
        "\ufeffANTHROPIC_API_KEY=key",
        "",
        "# the App",
        'export PIPELINE_WORKER_GITHUB__PRIVATE_KEY="one\r\ntwo"',
        "PIPELINE_WORKER_GITLAB__TOKEN = a${HOME}b  # not expanded",
        'PIPELINE_WORKER_AGENT__COMMAND=["my agent", "--fix"]',
        "PIPELINE_WORKER_ROLES__REVIEW__MODEL=small",
        "PIPELINE_WORKER_DATA_DIR=~/bot",
        "UNRELATED=1",
    ]
    env_file.write_bytes("\r\n".join(lines).encode())

    settings = load_settings(env_file)

    assert settings.anthropic_api_key.get_secret_value() == "key"
    assert settings.github.private_key.get_secret_value() == "one\ntwo"
    assert settings.gitlab.token.get_secret_value() == "a${HOME}b"
    assert settings.agent.command == ["my agent", "--fix"]
    assert settings.roles["review"].model == "small"
    assert settings.data_dir == Path.home() / "bot"


@pytest.mark.parametrize("secret", ["12345", "null", "true", '{"a": 1}', "[1"])
def test_a_secret_that_looks_like_json_stays_text(export, secret):
    export(GITHUB__WEBHOOK_SECRET=secret)
    assert load_settings().github.webhook_secret.get_secret_value() == secret


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GITHUB_WEBHOOK_SECRET", "PIPELINE_WORKER_GITHUB__WEBHOOK_SECRET"),
        ("GITLAB__TOKN", "PIPELINE_WORKER_GITLAB__TOKEN"),
        ("REDIS__URL", "PIPELINE_WORKER_REDIS_URL"),
        ("ROLES__FIX__MODLE", "PIPELINE_WORKER_ROLES__FIX__MODEL"),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY"),
    ],
)
def test_a_misspelt_variable_gets_a_suggestion(export, typed, meant):
    export(**{typed: "hunter2"})
    assert complaint() == f"PIPELINE_WORKER_{typed} is not a setting. Did you mean {meant}?"


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("AGENT__NAME", "comand", "Did you mean `command`?"),
        ("AGENT__COMMAND", "agent --key hunter2", '["a", "b"]'),
        ("AGENT__FILES_PER_TURN", "hunter2", "must be a whole number"),
        ("GITHUB", "hunter2", "must be JSON"),
        ("ROLES__REVEIW__MODEL", "small", "Did you mean `review`?"),
    ],
)
def test_a_bad_value_names_its_variable(export, name, value, remedy):
    export(**{name: value})
    assert complaint().startswith(f"PIPELINE_WORKER_{name} ")
    assert remedy in complaint()


def test_the_variables_that_kubernetes_adds_are_no_mistake(export):
    export(SERVICE_HOST="10.0.0.1", WEB_PORT="tcp://10.0.0.1:80", REDIS_PORT_6379_TCP_PROTO="tcp")
    assert load_settings().redis_url is None


def test_mistakes_in_files_give_the_line(config, env_file):
    assert complaint(env_file).startswith(f"Cannot read {env_file}: No such file")
    env_file.write_text("A=1\n\n\nPIPELINE_WORKER_AGENT__NAME=hunter2\n")
    assert complaint(env_file).startswith(f"{env_file}:4: PIPELINE_WORKER_AGENT__NAME must be")
    env_file.write_text("A=1\nhunter2\n")
    assert complaint(env_file).startswith(f"{env_file}:2: expected NAME=value")
    env_file.write_text("A=1", encoding="utf-16")
    assert complaint(env_file) == f"{env_file} is not UTF-8 text. Save it as UTF-8."
    config.write_text("gitlab:\n  tokn: hunter2\n")
    assert complaint() == f"{config}:2: `gitlab.tokn` is not a known key. Did you mean `token`?"
    config.write_text("hunter2")
    assert complaint() == f"{config}:1: the file must hold `key: value` pairs."


LOGGING_PROGRAM = """
import logging, sys, structlog
from pipeline_worker.logs import configure_logging
configure_logging()
def fail(key=sys.argv[1]):
    raise OSError("no route to redis://:" + key + "@cache")
try:
    fail()
except OSError:
    log = structlog.get_logger()
    log.exception("failed", api_key=sys.argv[1], tokens=5, to={"Authorization": sys.argv[1]})
logging.getLogger("library").warning("cloning https://bot:%s@forge/repo", sys.argv[1])
logging.getLogger("arq.worker").info("a job's arguments")
"""


def test_logs_are_json_lines_without_secrets():
    logged = subprocess.run([sys.executable, "-Pc", LOGGING_PROGRAM, "hunter2"], capture_output=True).stderr

    ours, library = map(json.loads, logged.splitlines())
    assert b"hunter2" not in logged
    assert (ours["event"], ours["level"], ours["tokens"]) == ("failed", "error", 5)
    assert "OSError: no route to redis://[redacted]@cache" in ours["exception"]
    assert library["event"] == "cloning https://[redacted]@forge/repo"
