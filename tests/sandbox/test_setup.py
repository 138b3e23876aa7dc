import json

import pytest

from pipeline_worker.checks import Check, detect_checks, run_check
from pipeline_worker.sandbox.setup import recipe_for

COPY = "mkdir deps; cat wh? > deps/by; cat wh? > ~/by"


async def test_a_python_project_installs_from_a_private_index_once(check_out, start_index, origin, changes):
    index = await start_index("https", "index.test")
    check = Check("test", "python -c 'import greeting'")
    main = await check_out({"requirements.txt": "\ufeffgreeting==1.0\r\n"}, indexes=index.declared())
    assert (await run_check(main, check, 60)).state == "not run"

    result = await main.prepare(None, shared=True)
    assert result.state == "installed", result.output
    assert (await run_check(main, check, 60)).state == "passed"

    index.requests.clear()
    change = await check_out(origin.commit({"app.py": ""}, main.base), indexes=index.declared())
    assert (await change.prepare(None, shared=False)).state == "restored"
    assert (await run_check(change, check, 60)).state == "passed"
    assert not index.requests
    assert await changes(change) == {}


async def test_a_node_project_installs_and_its_lock_file_can_be_regenerated(
    check_out, start_index, clone, changes, need
):
    need("npm")
    index = await start_index("https", "index.test")
    manifest = {"name": "app", "dependencies": {"greeting": "1.0.0"}, "scripts": {"test": "node test.js"}}
    lock = {
        "lockfileVersion": 3,
        "packages": {"": manifest, "node_modules/greeting": index.locked["greeting"]},
    }
    files = {
        "package.json": json.dumps(manifest),
        "package-lock.json": json.dumps(lock),
        "test.js": "require('greeting')",
    }
    workspace = await check_out(files, indexes=index.declared())
    [check] = await detect_checks(clone, workspace.base)
    assert (await run_check(workspace, check, 60)).state == "not run"

    result = await workspace.prepare(None, shared=False)
    assert (result.state, result.command) == ("installed", "npm ci"), result.output
    assert (await run_check(workspace, check, 60)).state == "passed"
    await workspace.sh("npm install @team/extra")

    changed = await changes(workspace)
    assert set(changed) == {"package.json", "package-lock.json"}
    assert (
        json.loads(changed["package-lock.json"])["packages"]["node_modules/@team/extra"]
        == index.locked["@team/extra"]
    )


async def test_only_the_default_branchs_code_fills_the_cache(check_out, origin, changes):
    main = origin.commit({"deps.lock": "1", "who": "main"})

    async def prepare(files, **options):
        workspace = await check_out(origin.commit(files, main, branch="topic"))
        result = await workspace.prepare(COPY, shared=False, **options)
        assert await changes(workspace) == {}
        return result.state, await workspace.sh("cat deps/by ~/by")

    assert await prepare({"who": "a"}) == ("installed", "aa")
    assert await prepare({"who": "b"}, default=main) == ("installed", "mainmain")
    assert await prepare({"who": "c"}) == ("restored", "mainmain")
    assert await prepare({"who": "d", "deps.lock": "2"}, default=main) == ("installed", "dd")
    assert await prepare({"who": "e", "deps.lock": "2"}, default=main) == ("installed", "ee")


async def test_repositories_share_no_set_up(cache, clone, origin):
    commit = origin.commit({"deps.lock": "1"})

    async with cache.open("github:2", origin.remote) as other:
        assert await recipe_for(other, commit, COPY) != await recipe_for(clone, commit, COPY)


async def test_a_script_that_set_up_names_counts_as_a_lock_file(clone, origin):
    one, other = (origin.commit({"deps.lock": "1", "ci/install": text}) for text in "12")

    assert await recipe_for(clone, one, "./ci/install") != await recipe_for(clone, other, "./ci/install")
    assert await recipe_for(clone, one, COPY) == await recipe_for(clone, other, COPY)


async def test_the_cache_is_bounded(check_out, tmp_path):
    for lock in "123":
        workspace = await check_out({"deps.lock": lock}, setup_cache_mb=1)
        await workspace.prepare("head -c 400K /dev/urandom > blob", shared=True)

    assert len(list(tmp_path.glob("data/sandbox/setups/*"))) == 2


async def test_set_up_never_runs_what_an_agent_wrote(check_out, changes):
    workspace = await check_out({"who": "author"})
    await workspace.sh("printf agent > who; touch ~/planted")

    result = await workspace.prepare(f"test ! -e ~/planted; {COPY}; echo changed > who", shared=False)

    assert result.state == "installed"
    assert await workspace.sh("cat deps/by") == "author"
    assert await changes(workspace) == {"who": b"agent"}


@pytest.mark.parametrize("unconfined", [False, True])
@pytest.mark.parametrize(
    ("setup", "state"),
    [
        (COPY, "installed"),
        ("exit 3", "failed"),
        ("no-such-manager", "not run"),
        ("", "not needed"),
        (None, "not needed"),
    ],
)
async def test_set_up_runs_once_and_says_how_it_went(check_out, changes, setup, state, unconfined):
    workspace = await check_out({"who": "author"}, unconfined=unconfined)

    result = await workspace.prepare(setup, shared=True)

    assert result.state == state
    assert await workspace.prepare(setup, shared=True) is result
    assert await changes(workspace) == {}


async def test_a_change_can_mend_the_default_branchs_set_up(check_out, origin):
    main = origin.commit({"deps.lock": "1"})
    workspace = await check_out(origin.commit({"who": "author"}, main))

    assert (await workspace.prepare("cat wh?", shared=False, default=main)).state == "installed"


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        ({"uv.lock": "", "requirements.txt": "a"}, "uv sync --frozen"),
        ({"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        ({"yarn.lock": "", "go.sum": ""}, "yarn install --frozen-lockfile && go mod download"),
        (
            {"requirements.txt": "a", "requirements-dev.txt": "b"},
            "-r requirements-dev.txt -r requirements.txt",
        ),
        ({"pyproject.toml": "[project.optional-dependencies]\ntest = ['a']\ndocs = ['b']"}, "-e '.[test]'"),
        (
            {
                "pyproject.toml": "[tool.ruff]",
                "requirements.txt": "\ufeff# none\r\n\r\n",
                "package.json": "{}",
            },
            None,
        ),
    ],
)
async def test_set_up_is_detected(origin, clone, files, ending):
    recipe = await recipe_for(clone, origin.commit(files), None)

    assert recipe.command.endswith(ending) if ending else recipe is None
