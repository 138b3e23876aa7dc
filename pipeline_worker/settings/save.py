"""Changing the operator's config.yml, which can hold secrets. Its comments and order stay."""

import io
import os
import tempfile
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from pipeline_worker.errors import BadInput
from pipeline_worker.settings.load import config_path, load_settings, read_file
from pipeline_worker.yamlfile import Document


def revised(changes: Mapping[str, Any], environment: Mapping[str, str] = os.environ) -> bytes:
    """The file with these changes, which are nested as it is; None removes a key. Raises if it is invalid."""
    path = config_path(environment)
    content = read_file(path, optional=True)
    Document(content, str(path))  # says what is wrong with a file that is no YAML
    yaml, written = YAML(), io.BytesIO()
    yaml.width, yaml.preserve_quotes = 4096, True
    values = yaml.load(content)
    if values is None:
        written.write(content.rstrip() + b"\n" if content.strip() else b"")  # it may hold only comments
    elif not isinstance(values, MutableMapping):
        raise BadInput(f"{path}:1: the file must hold `key: value` pairs.")
    if values := _changed(values or {}, changes):
        yaml.dump(values, written)
    load_settings(environment={"XDG_CONFIG_HOME": str(path.parents[1])}, saved=written.getvalue())
    return written.getvalue()


def save_settings(changes: Mapping[str, Any], environment: Mapping[str, str] = os.environ) -> Path:
    """Replace the file in one step, readable by its owner only. Nothing is written if it would be invalid."""
    content, path = revised(changes, environment), config_path(environment).resolve()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Check the folder's permissions.") from None
    return path


def _changed(values: MutableMapping[str, Any], changes: Mapping[str, Any]) -> MutableMapping[str, Any]:
    for key, new in changes.items():
        if isinstance(new, Mapping):
            old = values.get(key)
            new = _changed(old if isinstance(old, MutableMapping) else {}, new) or None
        if new is None:
            values.pop(key, None)
        else:
            values[key] = LiteralScalarString(new) if isinstance(new, str) and "\n" in new else new
    return values
