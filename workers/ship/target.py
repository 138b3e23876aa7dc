"""Which branch a new change is for."""

from pipeline_worker.errors import BadInput
from pipeline_worker.git.repository import branch_ref
from pipeline_worker.model import Branch
from workers.local.local import Local
from workers.ship.home import Home

USUAL = ("main", "master")


async def resolve_target(local: Local, given: str, head: str) -> str:
    """`--target`, the remote's HEAD by git and then by the forge, main or master, or the current branch."""
    forge, place, remote = local.forge, local.place, local.place.remote_name
    if given:
        branch_ref(given)
        for name in dict.fromkeys([given, given.removeprefix(f"{remote}/")]):
            if await forge.branch(name):
                return name
        raise BadInput(f"{remote} has no branch {given}. Push it first, or give --target another.")
    known = await place.line("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD", ok=(0, 1, 128))
    for name in (known.removeprefix(f"refs/remotes/{remote}/"), await forge.default_branch()):
        if name and await forge.branch(name):
            return name
    if usual := [branch for name in USUAL if (branch := await forge.branch(name))]:
        distances = [await _distance(local, branch, head) for branch in usual]
        return usual[distances.index(min(distances))].name
    if place.branch and await forge.branch(place.branch):
        return place.branch
    raise BadInput(f"{remote} has no branch to merge into. Push one, or name it with --target.")


async def _distance(local: Local, branch: Branch, head: str) -> int:
    return len(await Home.at(local.place, local.forge).clone.log(branch.head, head))
