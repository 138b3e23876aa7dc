from contextlib import AsyncExitStack

import pytest

from pipeline_worker.sandbox import Sandbox
from pipeline_worker.sandbox.protocol import Command
from pipeline_worker.settings import Settings
from tests.git.origin import cache, clone, origin
from tests.sandbox.index import start_index

__all__ = ["cache", "clone", "origin", "start_index"]


@pytest.fixture
async def check_out(origin, clone, tmp_path, need):
    """`await check_out(files or commit, **settings)` gives a workspace with `.base` and `.sh(script)`."""

    async def check_out(files, *, unconfined=False, execute=True, **settings):
        if not unconfined and execute:
            need("bwrap")
        settings = Settings(data_dir=tmp_path / "data", sandbox={"setup_hosts": [], **settings})
        sandbox = await Sandbox.create(settings, unconfined=unconfined)
        stack.push_async_callback(sandbox.close)
        if sandbox.mode == "no-execution" and execute:
            need(f"a working bubblewrap. {sandbox.describe()}")
        base = files if isinstance(files, str) else origin.commit(files)
        workspace = await stack.enter_async_context(sandbox.workspace(clone, base, execute))

        async def sh(script, *, ok=True, timeout=60, **options):
            finished = await workspace.run(Command(["sh", "-ec", script], timeout, **options))
            assert (finished.exit_code == 0) == ok, finished
            return finished.stdout.decode().strip() if ok else finished

        workspace.base, workspace.sh = base, sh
        return workspace

    async with AsyncExitStack() as stack:
        yield check_out


@pytest.fixture
def changes(clone):
    """What a workspace would commit, as paths and contents."""

    async def changes(workspace):
        tree = await workspace.snapshot()
        paths = [each.path for each in await clone.diff(workspace.base, tree)]
        return dict.fromkeys(paths) | await clone.read_many(tree, paths)

    return changes
