"""Reads the `config.json` of the npm package of the same name into the shape of our settings."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pipeline_worker.errors import BadInput
from pipeline_worker.mistakes import MAPPING, did_you_mean, explain, main_mistake
from pipeline_worker.settings import Settings
from pipeline_worker.settings.load import config_path, load_settings, read_file
from pipeline_worker.settings.merging import merged, nested
from pipeline_worker.yamlfile import MAX_BYTES

OUR_KEYS = {
    "agent": "agent.name",
    "forge": "local.forge",
    "gitlab.host": "gitlab.url",
    "gitlab.token": "gitlab.token",
    "gitlab.repoBase": "local.repo_base",
    "gitlab.projectId": "local.project",
    "github.token": "github.token",
    "github.repo": "local.project",
    "github.apiUrl": "github.url",
    "branchPattern": "local.branch_pattern",
    "build": "local.build",
    "lint": "local.lint",
    "test": "local.test",
    "runLintAndTest": "local.run_lint_and_test",
    "pollIntervalSeconds": "local.poll_seconds",
    "maxFixAttempts": "local.max_fix_attempts",
    "autoMergeOnGreen": "local.auto_merge",
    "mergeMethod": "local.merge_method",
    "squashOnMerge": "local.squash_commits",
    "cleanupOnSuccess": "local.cleanup",
    "cleanupEarly": "local.cleanup_early",
    "switchToFeatureBranch": "local.switch_branch",
    "updateChangelog": "local.update_changelog",
    "intentModel": "roles.intent.model",
    "reviewModel": "roles.review.model",
    "review": "local.review",
    "reviewApprove": "local.review_approve",
    "reviewMinSeverity": "local.review_min_severity",
    "reviewMaxComments": "local.review_max_comments",
    "reviewChunkChars": "local.review_chunk_chars",
    "reviewFilesPerTurn": "roles.review.files_per_turn",
    "littleCoder.binary": "agent.path",
    "littleCoder.maxPromptChars": "agent.max_prompt_chars",
    "plainOutput": "local.plain_output",
    "completionSound": "local.completion_sound",
    "bareAgentMode": "",  # a checkout's agent settings never load
}
GROUPS = ("gitlab", "github", "littleCoder")
EMPTY_MEANS_NONE = ("build", "lint", "test")
ZERO_MEANS_UNSET = ("gitlab.projectId", "reviewFilesPerTurn", "littleCoder.maxPromptChars")
CLAUDE_ALIASES = ("haiku", "sonnet", "opus")
STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


def json_path(environment: Mapping[str, str] = os.environ) -> Path:
    return config_path(environment).with_suffix(".json")


def import_hint(environment: Mapping[str, str] = os.environ) -> str:
    """Empty unless there is a `config.json` and no `config.yml`."""
    old = json_path(environment)
    if config_path(environment).exists() or not old.is_file():
        return ""
    return f"Using {old}, as there is no config.yml. The Setup guide in `pipeline-worker tui` imports it."


def standing_in() -> dict[str, Any]:
    """What `config.json` holds while there is no `config.yml`, whose first version must not drop it."""
    return import_config(json_path()) if import_hint() else {}


def load_local_settings(env_file: Path | None) -> Settings:
    """For the command line, which must not merge or clean where its user's only settings say not to."""
    values = standing_in()
    return load_settings(env_file, saved=json.dumps(values, ensure_ascii=False).encode() if values else None)


def import_config(path: Path) -> dict[str, Any]:
    """What to lay over config.yml, as plain values. `BadInput` names a key as that file does."""
    given = dict(_flattened(_parse(path), path))
    kept = {key: value for key, value in given.items() if _applies(key, value, given)}
    return reduce(merged, (_translated(key, value, path) for key, value in kept.items()), {})


def _parse(path: Path) -> object:
    content = read_file(path)
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES // 1024} KiB. Name a settings file.")
    try:
        text = content.decode(json.detect_encoding(content))
        # Its example file has comments. Their line breaks stay, so that errors name the right line.
        return json.loads(STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text))
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}:{error.lineno}: {error.msg}. Mend the JSON.") from None
    except (ValueError, RecursionError):
        raise BadInput(f"{path} is not readable as JSON. Save it as UTF-8 text.") from None


def _flattened(section: object, path: Path, group: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(section, dict):
        raise BadInput(f"{path}: {f'`{group}`' if group else 'the file'} {MAPPING}.")
    for name, value in section.items():
        key = f"{group}.{name}".removeprefix(".")
        if key in GROUPS:
            yield from _flattened({} if value is None else value, path, key)
        elif key in OUR_KEYS:
            yield key, value.strip() if isinstance(value, str) else value
        elif not name.startswith(("$", "//", "_")):
            guess = did_you_mean(key, OUR_KEYS)
            remedy = f"Did you mean `{guess}`?" if guess else "Remove it."
            raise BadInput(f"{path}: `{key[:60]}` is not a known key. {remedy}")


def _applies(key: str, value: Any, given: Mapping[str, Any]) -> bool:
    """That file is first written with every key in it, so many values only say "unset"."""
    agent, forge = str(given.get("agent") or "claude").lower(), str(given.get("forge") or "gitlab").lower()
    if value is None or not OUR_KEYS[key] or (value == "" and key not in EMPTY_MEANS_NONE):
        return False
    if key in ZERO_MEANS_UNSET and value == 0:
        return False
    if key.endswith("Model") and value in CLAUDE_ALIASES:
        return agent in ("claude", "copilot")
    if OUR_KEYS[key] == "local.project":
        return key.startswith(forge)
    return agent == "little-coder" or not key.startswith("littleCoder.")


def _translated(key: str, value: Any, path: Path) -> dict[str, Any]:
    """One key at a time, so that an error can name it."""
    values = nested(OUR_KEYS[key].split("."), value)
    settings = Settings.__new__(Settings)  # Settings() would read the environment
    try:
        BaseModel.__init__(settings, **values)
    except ValidationError as error:
        raise BadInput(f"{path}: `{key}` {explain(Settings, main_mistake(error))}") from None
    # A dump would mask a token.
    return dict(values if key.endswith(".token") else settings.model_dump(mode="json", exclude_unset=True))
