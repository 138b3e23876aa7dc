"""Workflow files for stories."""

from textwrap import dedent

from workers.catalogue import bundled
from workers.custom.library import File, Library


def steps(*lines, head=""):
    return dedent(head).strip() + "\nsteps:\n" + "".join(f"  - {line}\n" for line in lines)


def load(text, name="flow", **others):
    files = {
        key: File(f"{key}.yml", one.encode() if isinstance(one, str) else one)
        for key, one in {name: text, **others}.items()
    }
    return Library(bundled(), files).load(name)


async def project(world, files=None, *, config="", **workflows):
    own = {f".pipeline-worker/workflows/{name}.yml": text for name, text in workflows.items()}
    return await world.project({**(files or {}), **own}, config=config)
