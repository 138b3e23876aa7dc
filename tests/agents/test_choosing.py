"""Which agent, model and key a role gets, and what start-up says when it gets none."""

import pytest
from pydantic import ValidationError

from pipeline_worker.agents import Agents
from pipeline_worker.agents.endpoint import ALIASES, DEFAULT_MODELS, URLS, Endpoint, find_endpoint
from pipeline_worker.agents.pricing import estimate
from pipeline_worker.errors import BadInput
from pipeline_worker.settings import Settings

ANTHROPIC, OPENAI, LOCAL = f"{URLS['anthropic']}/v1", f"{URLS['openai']}/v1", "http://localhost:11434/v1"
VARIABLES = {"anthropic": "anthropic-variable", "openai": "openai-variable"}
CLAUDE = {"model": "claude-opus-5-6", "api_key": "own-key"}
GATEWAY = {"base_url": "https://gateway.example/v1", "model": "gpt-5.5", "api_key": "gateway-key"}


def endpoint(agent, review=None):
    settings = Settings(agent=agent, roles={"review": review or {}})
    return find_endpoint(Agents(settings).settings_for("review"), VARIABLES)


@pytest.mark.parametrize("vendor", ["anthropic", "openai"])
def test_a_vendors_variable_alone_is_enough(monkeypatch, vendor):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", "dummy-key\r\n")
    agents = Agents(Settings())

    assert agents.problems("no-execution") == []
    assert agents.for_role("fix").label == f"built-in agent ({DEFAULT_MODELS[vendor]})"
    assert agents.for_role("fix") is agents.for_role("review")
    assert agents.secrets() == ["dummy-key"]


@pytest.mark.parametrize("model", [*DEFAULT_MODELS.values(), *ALIASES.values()])
def test_the_models_that_we_choose_have_prices(model):
    found = endpoint({"model": model})

    assert estimate(found, 4000, 400).dollars > 0


def test_a_local_model_is_not_priced():
    assert estimate(Endpoint("openai-chat", LOCAL, "llama3.3"), 4000, 400).unpriced_tokens == 1100


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ({"model": "gpt-5.5"}, ("openai-responses", OPENAI, "gpt-5.5", "openai-variable")),
        ({"model": "anthropic:next"}, ("anthropic", ANTHROPIC, "next", "anthropic-variable")),
        (
            {"name": "Claude", "model": "opus"},
            ("anthropic", ANTHROPIC, ALIASES["opus"], "anthropic-variable"),
        ),
        ({"name": "codex"}, ("openai-responses", OPENAI, DEFAULT_MODELS["openai"], "openai-variable")),
        ({"api_key": "sk-ant-x"}, ("anthropic", ANTHROPIC, DEFAULT_MODELS["anthropic"], "sk-ant-x")),
        ({"base_url": "http://localhost:11434/", "model": "q:7b"}, ("openai-chat", LOCAL, "q:7b", "")),
        ({"base_url": LOCAL, "model": "claude-x"}, ("openai-chat", LOCAL, "claude-x", "")),
        ({"base_url": "http://localhost:11434", "model": "claude-x"}, ("anthropic", LOCAL, "claude-x", "")),
    ],
)
def test_the_rest_is_inferred_and_a_variable_goes_only_to_its_vendor(agent, expected):
    assert endpoint(agent) == Endpoint(*expected)


@pytest.mark.parametrize(
    ("agent", "review", "url", "key"),
    [
        (CLAUDE, {"model": "claude-haiku-5-5"}, ANTHROPIC, "own-key"),
        (CLAUDE, {"name": "claude"}, ANTHROPIC, "own-key"),
        (CLAUDE, {"model": "gpt-5.5"}, OPENAI, "openai-variable"),
        (CLAUDE, {"name": "codex"}, OPENAI, "openai-variable"),
        (CLAUDE, {"api_key": "sk-proj-x"}, OPENAI, "sk-proj-x"),
        (CLAUDE, {"base_url": LOCAL, "model": "q"}, LOCAL, ""),
        (CLAUDE | {"base_url": ANTHROPIC}, {"model": "gpt-5.5"}, OPENAI, "openai-variable"),
        (GATEWAY, {"model": "claude-opus-5-6"}, GATEWAY["base_url"], "gateway-key"),
        (GATEWAY, {"api_key": "second-key"}, GATEWAY["base_url"], "second-key"),
        (GATEWAY, CLAUDE, ANTHROPIC, "own-key"),
        (GATEWAY, {"model": "gpt-5.4", "api_key": "sk-proj-x"}, OPENAI, "sk-proj-x"),
        (GATEWAY, {"base_url": OPENAI}, OPENAI, "openai-variable"),
    ],
)
def test_a_role_never_takes_a_key_to_another_server(agent, review, url, key):
    found = endpoint(agent, review)

    assert (found.url, found.key) == (url, key)


def test_a_role_overrides_field_by_field(monkeypatch):
    monkeypatch.setenv("PIPELINE_WORKER_AGENT__NAME", "pi")
    monkeypatch.setenv("PIPELINE_WORKER_AGENT__PATH", "/opt/pi")
    monkeypatch.setenv("PIPELINE_WORKER_AGENT__FILES_PER_TURN", "5")
    monkeypatch.setenv("PIPELINE_WORKER_ROLES__REVIEW__NAME", "little-coder")
    agents = Agents(Settings())

    fix, review = agents.settings_for("fix"), agents.settings_for("review")

    assert (fix.path, fix.files_per_turn, fix.max_prompt_chars) == ("/opt/pi", 5, None)
    assert (review.path, review.files_per_turn, review.max_prompt_chars) == ("", 5, 12_000)


@pytest.mark.parametrize(
    ("agent", "mode", "remedy"),
    [
        ({}, "bubblewrap", "Set ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        ({"model": "gpt-5.5"}, "bubblewrap", "Set OPENAI_API_KEY"),
        ({"model": "qwen3"}, "bubblewrap", "BASE_URL"),
        ({"base_url": LOCAL}, "bubblewrap", "AGENT__MODEL"),
        ({"api_key": "sk-or-v1-x"}, "bubblewrap", "whose API key"),
        ({"api_key": "sk-ant-x", "model": "gpt-5.5"}, "bubblewrap", "different vendors"),
        ({"name": "codex", **CLAUDE}, "bubblewrap", "different vendors"),
        ({"name": "claude", **CLAUDE}, "no-execution", "NAME=builtin"),
        ({"name": "claude"}, "bubblewrap", "cannot use a login"),
        ({"name": "agy"}, "bubblewrap", "Choose another agent"),
        ({"name": "claude", "path": "/missing/claude"}, "unconfined", "npm install"),
        ({"name": "command"}, "bubblewrap", "AGENT__COMMAND"),
        ({"command": ["./agent.sh"]}, "bubblewrap", "absolute path"),
    ],
)
def test_start_up_names_the_remedy(agent, mode, remedy):
    [problem] = Agents(Settings(agent=agent)).problems(mode)

    assert remedy in problem


async def test_one_broken_role_leaves_the_others_working():
    async with Agents(Settings(agent=GATEWAY, roles={"review": {"base_url": OPENAI}})) as agents:
        await agents.warm()

        assert agents.problems("bubblewrap")[0].endswith("(Roles: review.)")
        assert agents.for_role("fix").label == "built-in agent (gpt-5.5)"
        with pytest.raises(BadInput, match="OPENAI_API_KEY"):
            agents.for_role("review")


def test_the_built_in_agent_stands_in_for_a_program_on_a_fork():
    agents = Agents(Settings(agent={"name": "claude", **CLAUDE}))

    assert agents.for_role("review").label == "claude (claude-opus-5-6)"
    assert agents.for_role("review", execute=False).label == "built-in agent (claude-opus-5-6)"


@pytest.mark.parametrize(
    "agent",
    [
        {"base_url": "localhost:11434"},
        {"base_url": "https://me:hunter2@example.com"},
        {"api_key": "a\nb"},
        {"proxy_url": "proxy.example.com:3128"},
        {"proxy_url": "http://me:hunter2/x@proxy.example.com"},
    ],
)
def test_a_malformed_setting_is_refused(agent):
    with pytest.raises(ValidationError, match="must"):
        Settings(agent=agent)
