"""What an earlier run of the same working tree means for a new one."""

from contextlib import suppress

from pipeline_worker.engine.run import Run
from pipeline_worker.errors import Busy, Problem
from pipeline_worker.model import Change
from pipeline_worker.store.lane import subject_of
from workers.local.local import Local
from workers.ship.capture import changes
from workers.ship.kept import discard, kept_folder
from workers.ship.values import Captured, EarlierForm, Shipment, UsersHead

SHIPPING = ("ship", "land", "tidy")


def _began_here(local: Local, run: Run, captured: Captured) -> bool:
    then, root = run.latest(Captured), run.all(Shipment)[-1].root
    return then is not None and (root, then.branch, then.head) == (
        str(local.place.root),
        captured.branch,
        captured.head,
    )


async def unfinished_run(local: Local, captured: Captured) -> Run | None:
    """Raises `Busy` if it is still at work."""
    run = await local.history.latest(captured.branch or None, SHIPPING)
    if run is None or run.state in ("done", "stopped") or not _began_here(local, run, captured):
        return None
    if (await local.history.outcome(run)).state in ("running", "waiting"):
        raise Busy(f"The run {run.id[:8]} is shipping this tree now. Wait for it, or stop it with Ctrl-C.")
    number = subject_of(run).number
    return None if number and (await local.forge.change(number)).state == "closed" else run


def is_same_work(earlier: Run, shipment: Shipment, captured: Captured) -> bool:
    wishes = {(one.target, one.branch, one.ticket) for one in (earlier.all(Shipment)[-1], shipment)}
    return earlier.all(Captured)[-1].files == captured.files and len(wishes) == 1


async def change_outgrown(
    local: Local, earlier: Run, captured: Captured, ticket: str, target: str
) -> Change | None:
    """The earlier run's open change, if the user has gone on with that work in their own tree."""
    then, asked, number = earlier.all(Captured)[-1], earlier.all(Shipment)[-1], subject_of(earlier).number
    if (
        not number
        or then.files == captured.files
        or ticket != asked.ticket
        or target not in ("", asked.target)
    ):
        return None
    before, now = [await changes(local.place, one.head, one.files) for one in (then, captured)]
    change = await local.forge.change(number)
    return change if change.state == "open" and before.keys() <= now.keys() else None


async def give_way(local: Local, earlier: Run, shipment: Shipment) -> str:
    """Ends a run that the new one replaces. Returns a line for the user, if there is anything to say."""
    subject = subject_of(earlier)
    if subject.number not in (None, shipment.follows):
        url = earlier.all(UsersHead)[-1].url
        return (
            f"I leave the unfinished run on {url} alone; `resume --branch {subject.branch}` goes on with it."
        )
    with suppress(Problem):
        if not earlier.ended:
            await local.stop(earlier.id)
        return await discard(local.place, kept_folder(local.settings, earlier.all(Shipment)[-1]))
    return ""


async def earlier_form(local: Local, shipment: Shipment, captured: Captured) -> list[EarlierForm]:
    """If the change has had this tree's work before, and the tree was not cleaned since."""
    run = await local.history.latest(shipment.branch, ["land"]) if shipment.follows else None
    if run and subject_of(run).number == shipment.follows and _began_here(local, run, captured):
        return [EarlierForm(run.all(Captured)[-1].files)]
    return []
