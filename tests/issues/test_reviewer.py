"""Who reviews an issue's change when nobody is named."""

import pytest

from pipeline_worker.agents.endpoint import DEFAULT_MODELS
from pipeline_worker.agents.roster import Agents, Choice
from pipeline_worker.settings.load import load_settings

ANTHROPIC, OPENAI = {"ANTHROPIC_API_KEY": "dummy-one"}, {"OPENAI_API_KEY": "dummy-two"}


@pytest.mark.parametrize(
    ("environment", "choice"),
    [
        (ANTHROPIC, Choice()),
        (ANTHROPIC | OPENAI, Choice(model=DEFAULT_MODELS["openai"])),
        (ANTHROPIC | OPENAI | {"PIPELINE_WORKER_AGENT__MODEL": "opus"}, Choice()),
        (ANTHROPIC | OPENAI | {"PIPELINE_WORKER_ROLES__IMPLEMENT__MODEL": "opus"}, Choice()),
        (
            ANTHROPIC | {"PIPELINE_WORKER_AGENTS": '{"a": {"model": "sonnet"}, "b": {"model": "opus"}}'},
            Choice("b"),
        ),
        (ANTHROPIC | {"PIPELINE_WORKER_AGENTS": '{"keyless": {"model": "gpt-4.1"}}'}, Choice()),
    ],
)
def test_it_is_another_agent_or_model_where_a_second_is_set_up(environment, choice):
    assert Agents(load_settings(environment=environment)).second_opinion("review", "implement") == choice
