"""The settings screen."""

import pytest

from bot.cli.tui.entries import entries
from pipeline_worker.settings.load import load_settings
from tests.tui.seat import bare, config_file, opened

EVERY_KIND = b"""
agents: {second: {name: codex, api_key: hush-1}}
repositories:
  defaults: {"acme/*": {checks: [{name: test, run: make}]}}
  access: {"acme/*": {token: hush-2, roles: {fix: {api_key: hush-3}}}}
sandbox: {indexes: [{url: "https://packages.example.com/", token: hush-4}]}
redis_url: redis://:hush-5@localhost
"""


def test_every_setting_has_help_and_no_secret_is_shown_or_offered_for_editing():
    listed = entries(load_settings(environment={}, saved=EVERY_KIND), {}, {}, {})

    assert [one.name for one in listed if not one.field.description] == []
    assert {"local.review", "roles.fix.model", "repositories.access.acme/*.token"} < {
        one.name for one in listed
    }
    assert [one.name for one in listed if "hush" in one.shown + one.typed + one.default] == []


@pytest.mark.parametrize(
    ("name", "typed", "saved"),
    [
        ("limits.run", " 2.5 ", 2.5),
        ("limits.run", "", None),
        ("local.build", "", ""),
        ("local.test", "make: test # all", "make: test # all"),
        ("agent.model", "3.10", "3.10"),
        ("repositories.include", "acme/*, */sdk", ["acme/*", "*/sdk"]),
        ("agent.command", '["sh", "a, b"]', ["sh", "a, b"]),
        ("agents", "{second: {name: codex}}", {"second": {"name": "codex"}}),
    ],
)
def test_what_is_typed_is_read_by_the_kind_of_setting(name, typed, saved):
    listed = {one.name: one for one in entries(load_settings(environment={}, saved=b""), {}, {}, {})}

    assert listed[name].read(typed) == saved


async def test_a_named_section_is_added_and_its_keys_are_then_settings_too(folder_desk):
    async with opened(folder_desk, "3") as seat:
        await seat.find("repositories.access")
        await seat.press("enter")
        await seat.type("{acme/*: {forge: gitlab}}")
        await seat.sees("── repositories.access.acme/*", "forge gitlab file")
        await seat.press("u")
        await seat.sees("access - default")

    assert config_file(folder_desk).read_text() == ""


async def test_the_first_edit_keeps_what_a_config_json_says(folder_desk):
    config_file(folder_desk, '{"autoMergeOnGreen": false}', "config.json")

    async with opened(folder_desk, "3") as seat:
        await seat.find("local.git_hooks")
        await seat.press("enter")
        await seat.sees("Saved")

    assert config_file(folder_desk).read_text() == "local:\n  auto_merge: false\n  git_hooks: false\n"


async def test_each_key_shows_its_value_its_source_and_its_help(folder_desk):
    desk = folder_desk
    bare(desk)
    desk.write({"go.mod": "module shop\n"})
    for command in ("init -q", "add .", "commit -qm start", "remote add origin https://github.com/acme/shop"):
        desk.git(*command.split())
    config_file(desk, 'github: {token: hush}\nagent: {model: "[red]big\\e[2J"}\n')
    desk.set(local__branch_pattern="mine/{name}")

    async with opened(desk, "3") as seat:
        await seat.sees("local.project acme/shop auto", "build go build ./... auto")
        await seat.sees("agent.model [red]big[2J file", "github.token •••••• (hidden) file")
        await seat.sees("branch_pattern mine/{name} environment", "gitlab.url https://gitlab.com default")
        await seat.find("github.token")
        await seat.press("question_mark")
        await seat.sees("A personal token", "Variable PIPELINE_WORKER_GITHUB__TOKEN")
        await seat.press("q", "enter", *"new")
        assert "hush" not in seat.screen
        assert "new" not in seat.screen


async def test_edits_save_at_once_bad_values_are_refused_and_d_clears(folder_desk):
    file = config_file(folder_desk, "# mine\nshadow: false\n")

    async with opened(folder_desk, "3") as seat:
        await seat.find("auto_merge")
        await seat.press("enter")
        await seat.sees("auto_merge off file", "Saved.")
        await seat.find("merge_method")
        await seat.press("enter", "down", "enter")
        await seat.find("max_fix")
        await seat.press("enter")
        await seat.type("99")
        await seat.sees("Not saved: `local.max_fix_attempts` must be less than or equal to 20.")
        assert "99" not in file.read_text()
        await seat.type("5")
        await seat.sees("max_fix_attempts 5 file")
        kept = "# mine\nshadow: false\nlocal:\n  auto_merge: false\n  merge_method: rebase\n"
        assert file.read_text() == f"{kept}  max_fix_attempts: 5\n"

        await seat.press("d")
        await seat.sees("max_fix_attempts 3 default")
        assert file.read_text() == kept
        await seat.press("u")
        await seat.sees("max_fix_attempts 5 file")

        await seat.find("local.build")
        await seat.press("enter", "enter")
        await seat.sees("local.build - default", "/ filter")

        await seat.find("local.poll_seconds")
        await seat.press("enter")
        await seat.type("7")
        await seat.sees("Saved, but PIPELINE_WORKER_LOCAL__POLL_SECONDS is set, and wins.")
