"""The published JSON Schema, and the settings that the docs show."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from docs.generate import generated
from pipeline_worker.settings.repository import RepoConfig
from pipeline_worker.yamlfile import load_yaml

DOCS = Path(__file__).parents[1] / "docs"
PUBLISHED = DOCS / "pipeline-worker.schema.json"


def test_the_published_schemas_and_references_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], (
        "run `make reference`"
    )


def test_every_example_in_the_docs_loads_and_fits_the_schema():
    text = "".join(page.read_text() for page in DOCS.glob("*.md"))
    examples = re.findall(r"```yaml\n(# \.pipeline-worker\.yml.*?)```", text, re.DOTALL)

    assert examples
    for example in examples:
        load_yaml(RepoConfig, example.encode(), "example")
        jsonschema.validate(YAML(typ="safe").load(example), json.loads(PUBLISHED.read_text()))


def test_a_choice_may_be_written_in_any_case():
    config = load_yaml(
        RepoConfig, b"ci: {fix: Suggest, default_branch: OFF}\nmerge_method: Rebase", "example"
    )

    assert (config.ci.fix, config.ci.default_branch, config.merge_method) == ("suggest", "off", "rebase")


def test_the_schema_catches_a_misspelt_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"ci": {"atempts": 2}}, json.loads(PUBLISHED.read_text()))
