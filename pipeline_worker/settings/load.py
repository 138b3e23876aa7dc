"""Where settings come from: the environment, over an env file, over the operator's config.yml."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, get_args, get_origin

from dotenv.parser import parse_stream
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from pipeline_worker.errors import BadInput
from pipeline_worker.home import expanded
from pipeline_worker.mistakes import did_you_mean, explain, keys_of, main_mistake, models_in
from pipeline_worker.settings import Settings
from pipeline_worker.settings.merging import merged
from pipeline_worker.yamlfile import MAX_BYTES, Document

PREFIX = "PIPELINE_WORKER_"
VENDOR_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
# Kubernetes gives every pod such variables for each Service, and ours are named pipeline-worker-*.
SERVICE_LINK = re.compile(r"\w*_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP)\w*=|PORT=(tcp|udp)://)")
INVISIBLE_START = re.compile("(?m)^[\ufeff\u200b]+")
"""Left by pasting, or by joining two files. It would make the name another, which we would ignore."""


@dataclass(frozen=True)
class Variable:
    name: str
    value: str = field(repr=False)
    place: str = ""
    """`file:line: `, or empty for the environment."""

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.name.removeprefix(PREFIX).lower().split("__"))

    def error(self, complaint: str) -> BadInput:
        return BadInput(f"{self.place}{self.name} {complaint}")


def config_path(environment: Mapping[str, str] = os.environ) -> Path:
    # A relative XDG_CONFIG_HOME would point into the current folder, which may be someone else's checkout.
    base = Path(environment.get("XDG_CONFIG_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".config") / "pipeline-worker" / "config.yml"


def load_settings(
    env_file: Path | None = None,
    *,
    bare_redis_url: bool = False,
    environment: Mapping[str, str] = os.environ,
    saved: bytes | None = None,
) -> Settings:
    """With `bare_redis_url`, a platform's `REDIS_URL` is used when no Redis URL of our own is set.

    `saved` stands in for the content of config.yml.
    """
    variables = _variables(env_file, environment)
    overrides = _overrides(variables)
    bare = [one.value for one in variables if bare_redis_url and one.name == "REDIS_URL"]
    fallback = {"redis_url": bare[-1]} if bare else {}
    path = config_path(environment)
    document = Document(read_file(path, optional=True) if saved is None else saved, str(path))
    try:
        return document.validate(lambda values: _validate(values, fallback, overrides))
    except ValidationError as error:
        raise _blame(main_mistake(error), variables, document) from None


def given_values(env_file: Path | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """What config.yml holds, and what variables lay over it, as written. For settings that have loaded."""
    document = Document(read_file(config_path(), optional=True), str(config_path()))
    return document.data(), _overrides(_variables(env_file, os.environ))


def read_file(path: Path, *, optional: bool = False) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        if optional and isinstance(error, FileNotFoundError | NotADirectoryError):
            return b""
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check its name and permissions.") from None


def _variables(env_file: Path | None, environment: Mapping[str, str]) -> list[Variable]:
    variables = [*(_read_env_file(env_file) if env_file else ()), *_read_environment(environment)]
    return [variable for variable in variables if variable.value]


def _overrides(variables: list[Variable]) -> dict[str, Any]:
    source = EnvSettingsSource(Settings)
    return reduce(merged, (_settings_in(variable, source) for variable in variables), {})


def _read_environment(environment: Mapping[str, str]) -> Iterator[Variable]:
    # Sorted, so that a whole section given as JSON yields to the variables for its keys.
    for name, value in sorted(environment.items()):
        # A secret mounted from a file often ends in a newline that is no part of it.
        yield Variable(name.upper(), value.strip())


def _read_env_file(path: Path) -> Iterator[Variable]:
    content = read_file(path)
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES // 1024} KiB. Name a file of NAME=value lines.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for binding in parse_stream(io.StringIO(INVISIBLE_START.sub("", text), newline=None)):
        written, line = binding.original
        line += written.removesuffix(written.lstrip()).count("\n")
        if binding.error or (binding.key and binding.value is None):
            raise BadInput(f'{path}:{line}: expected NAME=value. Put a value of several lines in "quotes".')
        if binding.key and binding.value:
            yield Variable(binding.key.upper(), binding.value.strip(), f"{path}:{line}: ")


def _settings_in(variable: Variable, source: EnvSettingsSource) -> dict[str, Any]:
    """One variable at a time, so that an error can name it."""
    ours = variable.name.startswith(PREFIX)
    if not ours and variable.name not in keys_of(Settings):
        return {}
    source.env_vars = {variable.name.lower(): variable.value}
    try:
        values = source()
    except SettingsError:
        raise variable.error('must be JSON, such as ["a", "b"] for a list.') from None
    if not values and not SERVICE_LINK.match(f"{variable.name}={variable.value}"):
        raise _unknown(variable)
    return values


def _validate(saved: Any, fallback: dict[str, Any], overrides: dict[str, Any]) -> Settings:
    if not isinstance(saved, dict):
        raise BadInput(f"{config_path()}:1: the file must hold `key: value` pairs.")
    values = merged(saved, overrides)
    values |= {key: value for key, value in fallback.items() if not values.get(key)}
    # Settings() would read the environment again, by rules other than ours.
    settings = Settings.__new__(Settings)
    BaseModel.__init__(settings, **values)
    return settings.model_copy(update={"data_dir": expanded(settings.data_dir, "data_dir")})


def _blame(mistake: ErrorDetails, variables: list[Variable], document: Document) -> BadInput:
    path = tuple(str(part) for part in mistake["loc"])
    ours = [variable for variable in reversed(variables) if variable.name.startswith(PREFIX)]
    for variable in ours:
        if mistake["type"] == "extra_forbidden" and variable.path[: len(path)] == path:
            return _unknown(variable)
        if path[: len(variable.path)] == variable.path:
            inside = ".".join(path[len(variable.path) :])
            return variable.error((f"at `{inside}` " if inside else "") + explain(Settings, mistake))
    # A rule about a whole section, or a bad name for one.
    section = tuple(part for part in path if part != "[key]")
    for variable in ours:
        if section and variable.path[: len(section)] == section:
            return variable.error(f"is part of `{'.'.join(section)}`, which {explain(Settings, mistake)}")
    return document.blame(Settings, mistake)


def _unknown(variable: Variable) -> BadInput:
    names = {name.upper(): PREFIX + name.upper() for name in _names(Settings)}
    names |= {key: key for key in keys_of(Settings) if key.isupper()}
    guess = did_you_mean(variable.name.removeprefix(PREFIX), names)
    remedy = f"Did you mean {names[guess]}?" if guess else "Unset it."
    return variable.error(f"is not a setting. {remedy}")


def _names(model: type[BaseModel]) -> Iterator[str]:
    for key, annotation in keys_of(model).items():
        sections = list(models_in(annotation))
        if not sections or get_origin(annotation) in (list, tuple):
            yield key
            continue
        is_keyed = get_origin(annotation) is dict
        heads = [f"{key}__{name}" for name in get_args(get_args(annotation)[0])] if is_keyed else [key]
        yield from (f"{head}__{name}" for head in heads for section in sections for name in _names(section))
