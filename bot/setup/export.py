"""The settings as variables for a split deployment. The receiver gets no credential of a forge or a model."""

import io
import json
from collections.abc import Iterator
from typing import Any

from pydantic import SecretStr
from ruamel.yaml import YAML

from pipeline_worker.forge.github.credentials import read_pem
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import PREFIX, VENDOR_KEYS

FLATTENED = ("github", "gitlab", "agent")
OF_THIS_MACHINE = {"data_dir", "local", "poll"}
WEB_ONLY = ("DASHBOARD", "METRICS_TOKEN")
SHARED = ("REDIS_URL", "PUBLIC_URL", "__URL", "__WEBHOOK_SECRET", "__SIGNING_TOKEN", "LIMITS")
FILES = ("web.env", "worker.env", "secrets.yml")


def exported(settings: Settings, file: str) -> str:
    variables = dict(_variables(settings))
    halves = {
        "web": {name: value for name, value in variables.items() if name.endswith(WEB_ONLY + SHARED)},
        "worker": {name: value for name, value in variables.items() if not name.endswith(WEB_ONLY)},
    }
    if file.endswith(".env"):
        chosen = halves[file.removesuffix(".env")]
        return "".join(f"{name}={_quoted(value)}\n" for name, value in chosen.items())
    secret, text = {"apiVersion": "v1", "kind": "Secret"}, io.StringIO()
    YAML().dump_all(
        [
            {**secret, "metadata": {"name": f"pipeline-worker-{half}"}, "stringData": values}
            for half, values in halves.items()
        ],
        text,
    )
    return text.getvalue()


def _quoted(value: str) -> str:
    """A shell and Compose expand `$` in double quotes. Single ones are safe unless it has one of these."""
    return json.dumps(value, ensure_ascii=False) if {"'", "\\"} & set(value) else f"'{value}'"


def _variables(settings: Settings) -> Iterator[tuple[str, str]]:
    given = settings.model_dump(exclude_unset=True, exclude_none=True, exclude=OF_THIS_MACHINE)
    if key := given.get("github", {}).get("private_key"):
        given["github"]["private_key"] = read_pem(key.get_secret_value())
    for section, values in given.items():
        named = (
            {f"{section}__{key}": one for key, one in values.items()}
            if section in FLATTENED
            else {section: values}
        )
        for name, value in named.items():
            text = (
                _revealed(value)
                if isinstance(value, str | SecretStr)
                else json.dumps(value, default=_revealed, ensure_ascii=False)
            )
            yield PREFIX * (name.upper() not in VENDOR_KEYS) + name.upper(), text


def _revealed(value: Any) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
