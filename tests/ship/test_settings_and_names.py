"""Importing a config.json, and the small pure parts of a run."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline_worker.checks import Check
from pipeline_worker.checks.own import with_own_commands
from pipeline_worker.errors import BadInput
from pipeline_worker.settings.imported import import_config, import_hint
from pipeline_worker.settings.local import LocalSettings
from workers.ship.changelog import with_bullet
from workers.ship.intent import branch_name, slug_of

OLD = {
    "agent": "Claude",
    "forge": "gitlab",
    "gitlab": {"host": "gitlab.example.com", "token": "dummy", "repoBase": "", "projectId": 0},
    "github": {"token": "", "repo": "acme/unused"},
    "littleCoder": {"binary": "little-coder", "maxPromptChars": 12000},
    "lint": "",
    "review": "YES",
    "autoMergeOnGreen": "off",
    "cleanupEarly": 1,
    "bareAgentMode": True,
    "reviewMinSeverity": "MINOR",
    "reviewFilesPerTurn": 0,
    "intentModel": "haiku",
    "maxFixAttempts": "5",
}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "pipeline-worker").mkdir()
    return tmp_path / "pipeline-worker/config.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_json_is_imported_with_its_loose_booleans(file, encoding):
    file.write_text("// Mine\n" + json.dumps(OLD, indent=1), encoding=encoding, newline="\r\n")

    assert import_config(file) == {
        "agent": {"name": "claude"},
        "gitlab": {"url": "https://gitlab.example.com", "token": "dummy"},
        "roles": {"intent": {"model": "haiku"}},
        "local": {"forge": "gitlab", "lint": "", "review": True, "auto_merge": False, "cleanup_early": True}
        | {"review_min_severity": "minor", "max_fix_attempts": 5},
    }


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"review": "maybe"}', "`review` must be true or false"),
        ('{"mergeMethod": "sqash"}', "`mergeMethod` must be .* Did you mean `squash`"),
        ('{"branchPatern": "x"}', "Did you mean `branchPattern`"),
        ('{"branchPattern": "{user}/{name}"}', "`branchPattern` .* only placeholders"),
        ('{"gitlab": "x"}', "`gitlab` must hold"),
        ('{"review": true,\n}', r"config.json:\d: .* Mend the JSON"),
        ("[" * 100_000, "not readable"),
    ],
    ids=range(7),
)
def test_a_bad_value_is_refused_with_its_key_and_a_remedy(file, text, complaint):
    file.write_text(text)
    with pytest.raises(BadInput, match=complaint):
        import_config(file)


def test_the_hint_shows_only_while_there_is_no_config_yml(file):
    environment = {"XDG_CONFIG_HOME": str(file.parents[1])}
    file.write_text("{}")
    assert "Setup guide" in import_hint(environment)
    file.with_suffix(".yml").touch()
    assert import_hint(environment) == ""


def test_every_setting_has_help():
    assert [name for name, field in LocalSettings.model_fields.items() if not field.description] == []


def test_own_commands_replace_only_their_stage():
    detected = [Check("ruff", "ruff check ."), Check("test", "pytest"), Check("docs", "make docs")]
    checks = with_own_commands(detected, LocalSettings(build="make", lint=""))
    assert [check.command for check in checks] == ["make", "pytest", "make docs"]


@settings(derandomize=True, max_examples=100)
@given(st.text())
def test_any_words_make_a_legal_branch_name(words):
    assert len(branch_name("{type}/{name}", "chore", "", slug_of(words) or "changes")) <= 54


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "# Changelog||## [Unreleased]||### Fixed||- Round it|"),
        ("# Log||## 1.0|- Old", "# Log||## [Unreleased]||### Fixed||- Round it||## 1.0|- Old|"),
        ("## Unreleased|### Fixed|* Old|", "## Unreleased|### Fixed|* Round it|* Old|"),
        ("## [Unreleased]||## 1.0|### Fixed|", "## [Unreleased]||### Fixed||- Round it||## 1.0|### Fixed|"),
        ("\ufeff## [UNRELEASED]|- Round it|", "\ufeff## [UNRELEASED]|- Round it|"),
    ],
)
def test_a_changelog_gains_one_bullet_and_keeps_its_line_endings(before, after):
    for newline in ("\n", "\r\n") if before else ("\n",):
        old, new = (text.replace("|", newline).encode() for text in (before, after))
        assert with_bullet(old, "bugfix", "fix(sums): round it") == new
