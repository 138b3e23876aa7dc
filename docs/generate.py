"""Writes the pages and schemas that come from the code. `make reference` runs it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_origin

from pydantic import BaseModel

from bot.cli import application
from bot.cli.tui.entries import Entry
from pipeline_worker.mistakes import models_in
from pipeline_worker.settings import Settings
from pipeline_worker.settings.repository import CONFIG_FILE, RepoConfig
from workers.custom.format import schema_text as workflow_schema

DOCS = Path(__file__).parent
GENERATED = "<!-- Written by `make reference` from the code. -->\n"
SETTINGS = f"""\
# Every setting

[Settings](../settings.md) says where they are read from.
`[]` marks an item of a list, and `*` a name of your own.

## A repository's `{CONFIG_FILE}`

{{repository}}

## The operator's

The key `limits.run` is also the variable `PIPELINE_WORKER_LIMITS__RUN`.

{{operator}}
"""
DEFAULTS = {"data_dir": "`~/.local/share/pipeline-worker` on Linux"}
"""Those that depend on the machine."""


def _rows(model: type[BaseModel], above: tuple[str, ...], seen: dict[type[BaseModel], str]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        entry = Entry((*above, field.validation_alias or name), field, None)
        section = next(iter(models_in(field.annotation)), None)
        meaning = [field.description or ""]
        if entry.choices:
            meaning.append(f"One of {', '.join(f'`{choice}`' for choice in entry.choices)}.")
        if section in seen:
            meaning.append(f"With the keys of {seen[section]}.")
        if section is None or section in seen or field.annotation is not section:
            default = "" if section else DEFAULTS.get(entry.name) or _default(entry)
            cells = [f"`{entry.name}`", default, " ".join(meaning).strip().replace("|", "\\|")]
            yield f"| {' | '.join(cells)} |"
        if section and section not in seen:
            within = get_origin(field.annotation)
            key = (
                (*entry.key, "*") if within is dict else (*above, f"{name}[]") if entry.is_list else entry.key
            )
            seen[section] = f"`{'.'.join(key)}`"
            yield from _rows(section, key, seen)


def _default(entry: Entry) -> str:
    if entry.field.is_required():
        return "required"
    default = entry.field.get_default(call_default_factory=True)
    return (
        ""
        if default in (None, "", [], {})
        else f"`{default if isinstance(default, str) else json.dumps(default)}`"
    )


def _table(model: type[BaseModel], seen: dict[type[BaseModel], str]) -> str:
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *_rows(model, (), seen)])


def generated() -> dict[Path, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | RepoConfig.model_json_schema()
    settings = SETTINGS.format(
        repository=_table(RepoConfig, {}), operator=_table(Settings, {RepoConfig: "a repository's file"})
    )
    return {
        DOCS / "pipeline-worker.schema.json": json.dumps(schema | {"title": CONFIG_FILE}, indent=2) + "\n",
        DOCS / "workflow.schema.json": workflow_schema(),
        DOCS / "reference/settings.md": GENERATED + settings,
        DOCS / "reference/commands.md": GENERATED + application().generate_docs().strip() + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
