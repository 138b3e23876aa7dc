"""The review's picker, under Textual's pilot."""

from textual.widgets import OptionList, Static, TextArea

from bot.cli.tui.picker import Picker
from workers.review.findings import Finding
from workers.ship.picking import Menu, Picked, Row


def row(name, **options):
    return Row(Finding(name, "rows.py", 2, f"[bold]{name}"), f"About {name}.", **options)


MENU = Menu(
    2, (row("one"), row("two"), row("declined", checked=False), row("old", checked=False, posted=True))
)


async def after(*keys):
    app = Picker(MENU)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press(*keys)
    return app.return_value


def lines(app):
    return [str(option.prompt) for option in app.screen.query_one(OptionList).options]


async def test_new_findings_start_checked_and_the_keys_choose_among_them():
    assert await after("s") == Picked({"one": "About one.", "two": "About two."})
    assert list((await after("space", "down", "down", "space", "s")).texts) == ["two", "declined"]
    assert list((await after("d", "n", "a", "s")).texts) == ["one", "two", "declined"]
    assert await after("n", "s") == Picked()
    assert await after("q") == Picked(cancelled=True)


async def test_what_was_posted_is_hidden_until_asked_for_and_can_only_be_read():
    app = Picker(MENU)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.pause()
        assert lines(app)[0] == "[x] major    rows.py:2  [bold]one"
        assert len(lines(app)) == 3
        await pilot.press("d", "end", "space", "e")
        assert lines(app)[3].startswith("posted")
        await pilot.press("enter")
        assert str(app.screen.query_one("VerticalScroll Static", Static).content) == "About old."
        await pilot.press("escape", "d", "s")
    assert list(app.return_value.texts) == ["one", "two"]


async def test_an_edit_is_saved_or_discarded_and_an_empty_one_unchecks_its_row():
    app = Picker(MENU)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press("e", "x", "escape", "e", "end", "s", "q", "ctrl+s")
        assert "(edited)" in lines(app)[0]
        await pilot.press("down", "e")
        app.screen.query_one(TextArea).clear()
        await pilot.press("ctrl+s", "s")
    assert app.return_value == Picked({"one": "About one.sq"})
