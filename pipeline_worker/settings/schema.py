"""Prints the JSON Schema of a repository's settings file."""

import json

from pipeline_worker.settings.repository import CONFIG_FILE, RepoConfig


def schema_text() -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(head | RepoConfig.model_json_schema() | {"title": CONFIG_FILE}, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
