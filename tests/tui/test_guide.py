"""The setup guide."""

import json

from ruamel.yaml import YAML

from tests.tui.seat import bare, config_file, opened


def saved(desk):
    return YAML(typ="safe").load(config_file(desk))


async def test_the_guide_writes_only_when_confirmed_and_its_token_then_works(desk):
    await desk.project()
    (claude := bare(desk) / "claude").touch(mode=0o755)
    forge = desk.forge.name

    async with opened(desk) as seat:
        await seat.sees("The remote does not tell", f"Agent {claude.name}")
        await seat.press("4")
        await seat.sees("Which forge", "opened, watched and merged", "Detected: acme/shop is on")
        await seat.press(*["down"] * (forge == "gitlab"), "enter")
        await seat.sees("At which address")
        await seat.type("ftp://nowhere")
        await seat.sees("give a web address")
        await seat.type(desk.forge.url)
        await seat.sees("Detected: No token.")
        await seat.type(desk.token)
        await seat.sees("claude installed", "codex not on PATH")
        await seat.press("enter")
        await seat.sees(
            "Write these to ~/.config/pipeline-worker/config.yml?", f"{forge}.token •••••• (hidden)"
        )
        assert desk.token not in seat.screen
        assert not config_file(desk).exists()

        await seat.press("enter")
        await seat.sees("Saved")
        assert saved(desk) == {
            forge: {"url": desk.forge.url, "token": desk.token},
            "agent": {"name": "claude"},
        }
        await seat.press("enter")
        await seat.sees("The token is author's, and sees acme/shop.")
        await seat.press("enter")
        await seat.sees("Token from your settings")


async def test_config_json_is_offered_for_import_and_leaving_writes_nothing(folder_desk):
    desk = folder_desk
    bare(desk)
    old = {
        "agent": "pi",
        "forge": "gitlab",
        "gitlab": {"host": "git.example.com", "token": "hush"},
        "review": "on",
    }
    config_file(desk, json.dumps(old), "config.json")

    async def accept_everything(seat):
        await seat.press("4")
        for question in (
            "Import your config.json?",
            "Which forge",
            "At which",
            "from your settings",
            "Which coding",
        ):
            await seat.sees(question)
            await seat.press("enter")
        await seat.sees("gitlab.url https://git.example.com", "local.review on")
        assert "hush" not in seat.screen

    async with opened(desk) as seat:
        await seat.sees("You have a config.json")
        await accept_everything(seat)
        await seat.press("down", "enter")
        assert not config_file(desk).exists()

        await accept_everything(seat)
        await seat.press("enter")

    assert saved(desk) == {
        "agent": {"name": "pi"},
        "local": {"forge": "gitlab", "review": True},
        "gitlab": {"url": "https://git.example.com", "token": "hush"},
    }


async def test_a_forge_that_is_set_against_the_remote_is_pointed_out_and_cleared(folder_desk):
    (bare(folder_desk) / "claude").touch(mode=0o755)
    folder_desk.git("init", "-q")
    folder_desk.git("remote", "add", "origin", "https://github.com/acme/shop")
    config_file(folder_desk, "local: {forge: gitlab}\ngitlab: {url: git.example.com}\n")

    async with opened(folder_desk, "4") as seat:
        await seat.sees("The remote is on https://github.com, though your settings say")
        for question in ("is your GitHub?", "GitHub token?", "Which coding agent", "local.forge removed"):
            await seat.press("enter")
            await seat.sees(question)


async def test_a_saved_token_does_not_follow_a_new_address(folder_desk):
    bare(folder_desk)
    config_file(folder_desk, "github: {token: hush}\n")

    async with opened(folder_desk, "4") as seat:
        await seat.sees("This is not a git repository.")
        await seat.press("enter")
        await seat.sees("At which address")
        await seat.type("https://git.example.com")
        await seat.sees("Detected: No token.")
        await seat.press("escape")
        await seat.sees("At which address", "https://git.example.com")
        for question in ("Detected: No token.", "Which coding agent", "Which model server?", "API key?"):
            await seat.press("enter")
            await seat.sees(question)
        await seat.type("dummy-key")
        await seat.sees("github.token removed", "agent.api_key •••••• (hidden)")
