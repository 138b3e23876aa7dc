"""What the simulator never does: answers from a broken proxy, redirects elsewhere, and logs without end."""

import asyncio
import tracemalloc

import pytest
from aiohttp import web

from pipeline_worker.errors import NeedsPerson, NotFound, Refused, RetryLater
from pipeline_worker.forge import bodies
from pipeline_worker.forge.forges import Forges
from pipeline_worker.model import Branch, CommentRef, Job, Repo, User
from pipeline_worker.settings import Settings
from pipeline_worker.settings.forges import GitHubSettings, GitLabSettings

TOKEN = "a-token-that-must-stay-here"
FACTS = {"id": 7, "full_name": "acme/app", "owner": {"id": 1}, "default_branch": "main"}
JOB = Job("job:7:2:3", "test", "")


class Server:
    """Answers every request with `self.answer`, and keeps what it was sent."""

    def __init__(self):
        self.requests = []
        self.answer = None

    async def start(self, aiohttp_raw_server):
        self.url = str((await aiohttp_raw_server(self.handle)).make_url("")).rstrip("/")
        return self

    async def handle(self, request):
        if request.path == "/api/v3/repos/acme/app":
            return web.json_response(FACTS)
        self.requests.append(request)
        answer = self.answer(request)
        return await answer if asyncio.iscoroutine(answer) else answer

    def saw_token(self):
        return any(TOKEN in f"{request.url} {request.raw_headers}" for request in self.requests)


def connect(server):
    values = {"url": server.url, "token": TOKEN}
    return Forges(Settings(github=GitHubSettings(**values), gitlab=GitLabSettings(**values)))


@pytest.fixture
async def home(aiohttp_raw_server):
    return await Server().start(aiohttp_raw_server)


@pytest.fixture
async def elsewhere(aiohttp_raw_server):
    return await Server().start(aiohttp_raw_server)


@pytest.fixture
async def forge(forge_name, home):
    async with connect(home) as forges:
        yield forges.open(Repo(forge_name, 7, "acme/app"))


def redirect(url, status=302):
    return lambda _: web.Response(status=status, headers={"Location": url})


async def test_a_logs_storage_gets_no_credential(forge, home, elsewhere):
    home.answer = redirect(f"{elsewhere.url}/log?signature=a%2Fb%3D")
    elsewhere.answer = lambda _: web.Response(body=b"caf\xe9 failed")

    assert await forge.log(JOB) == b"caf\xe9 failed"
    assert home.saw_token()
    assert not elsewhere.saw_token()
    assert elsewhere.requests[0].raw_path == "/log?signature=a%2Fb%3D"


async def test_a_logs_signed_address_is_in_no_error(forge, home, elsewhere):
    home.answer = redirect(f"{elsewhere.url}/log?signature=private")
    elsewhere.answer = lambda request: request.transport.close() or web.Response()

    with pytest.raises(RetryLater) as failure:
        await forge.log(JOB)
    assert "private" not in str(failure.value)
    assert failure.value.__suppress_context__


@pytest.mark.parametrize("status", [301, 302, 307])
async def test_a_write_is_not_redirected_to_another_host(forge, home, elsewhere, status):
    home.answer = redirect(f"{elsewhere.url}/comments", status)

    with pytest.raises(Refused, match="final address"):
        await forge.post(1, "Hello")
    assert not elsewhere.requests


async def test_a_read_is_not_answered_by_another_host(forge, home, elsewhere):
    home.answer = redirect(f"{elsewhere.url}/comments", 301)

    with pytest.raises(Refused, match="final address"):
        await forge.comments(1)
    assert not elsewhere.requests


async def test_the_next_page_is_asked_of_the_configured_host(forge, home, elsewhere):
    link = {"Link": f'<{elsewhere.url}/anything?page=2&per_page=100>; rel="next"'}
    home.answer = lambda request: web.json_response([], headers={} if "page" in request.query else link)

    assert await forge.comments(1) == []
    assert [request.query.get("page") for request in home.requests] == [None, "2"]
    assert not elsewhere.requests


@pytest.mark.parametrize("bypass", [False, True])
async def test_the_environments_proxy_is_used(forge_name, home, elsewhere, monkeypatch, bypass):
    monkeypatch.setenv("HTTP_PROXY", elsewhere.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1" if bypass else "")
    home.answer = elsewhere.answer = lambda _: web.json_response([])

    async with connect(home) as forges:
        await forges.open(Repo(forge_name, 7, "acme/app")).comments(1)

    assert (len(home.requests), len(elsewhere.requests)) == ((1, 0) if bypass else (0, 1))


async def test_a_token_that_the_forge_echoes_is_in_no_error(forge, home):
    home.answer = lambda _: web.json_response({"message": f"{TOKEN} is not valid"}, status=401)

    with pytest.raises(Refused, match="is not valid") as failure:
        await forge.change(1)
    assert TOKEN not in str(failure.value)


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 200, "text": "<html>Sign in</html>", "content_type": "text/html"},
        {"status": 200, "text": '[{"id": ', "content_type": "application/json"},
        {"status": 200},
        {"status": 520, "body": b"\xff\xfe"},
    ],
    ids=["sign-in page", "cut short", "empty", "unknown status"],
)
async def test_an_unreadable_answer_is_no_empty_result(forge, home, answer):
    home.answer = lambda _: web.Response(**answer)

    with pytest.raises(RetryLater):
        await forge.comments(1)


async def test_a_proxys_not_found_page_is_no_missing_branch(forge, home):
    home.answer = lambda _: web.Response(status=404, text="<html>No such site</html>")

    with pytest.raises(NotFound):
        await forge.branch("main")


async def test_a_huge_log_keeps_its_ends_in_bounded_memory(forge, home):
    block = b"nothing to see\n" * 70_000

    async def stream(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in (b"set-up\n", *[block] * 120, b"error: the cause\n"):
            await response.write(chunk)
        return response

    home.answer = stream
    tracemalloc.start()
    try:
        log = await forge.log(JOB)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert log.startswith(b"set-up\n")
    assert log.endswith(b"error: the cause\n")
    assert b"bytes of this log are left out here" in log
    assert len(log) < 17 * bodies.MIB
    assert peak < 45 * bodies.MIB


async def test_an_oversized_answer_is_refused(forge, home, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY", bodies.MIB)
    home.answer = lambda _: web.json_response(["x" * 2 * bodies.MIB])

    with pytest.raises(NeedsPerson, match="over 1 MB"):
        await forge.comments(1)


async def test_forty_requests_are_in_flight_together(forge, home):
    everyone = asyncio.Barrier(40)

    async def meet(_):
        await everyone.wait()
        return web.json_response([])

    home.answer = meet

    assert await asyncio.gather(*(forge.comments(number) for number in range(40))) == [[]] * 40


async def test_a_silent_forge_times_out(forge, home, monkeypatch):
    monkeypatch.setattr("pipeline_worker.forge.api.Request.seconds", 0.05)
    done = asyncio.Event()

    async def stall(_):
        await done.wait()
        return web.Response()

    home.answer = stall

    with pytest.raises(RetryLater, match="Timeout"):
        await forge.post(1, "Hello")
    done.set()


def canned(answers):
    """Answers by the end of the path."""
    return lambda request: web.json_response(
        next(v for end, v in answers.items() if request.path.endswith(end))
    )


MAIN = Branch("main", "abc", protected=True)
PIPELINE = {"id": 2, "project_id": 7, "sha": "abc", "status": "failed", "web_url": "https://ci.test/2"}


@pytest.mark.parametrize("forge_name", ["gitlab"])
async def test_an_invalid_pipeline_definition_is_the_failure(forge, home):
    invalid = PIPELINE | {"yaml_errors": "jobs:test config should implement a script"}
    empty = {"/jobs": [], "/bridges": [], "/statuses": []}
    home.answer = canned({"/pipelines": [PIPELINE], "/pipelines/2": invalid, **empty})

    (job,) = (await forge.branch_ci(MAIN)).failures

    assert not job.rerunnable
    assert await forge.log(job) == b"jobs:test config should implement a script"


@pytest.mark.parametrize("forge_name", ["gitlab"])
async def test_another_projects_pipeline_is_named_but_never_read(forge, home):
    bridge = {
        "id": 3,
        "name": "deploy",
        "status": "failed",
        "downstream_pipeline": PIPELINE | {"project_id": 8},
    }
    home.answer = canned({"/pipelines": [PIPELINE], "/jobs": [], "/bridges": [bridge]})

    (job,) = (await forge.branch_ci(MAIN)).failures

    assert (job.name, await forge.log(job), await forge.reports(job)) == ("deploy", None, [])
    assert not [request for request in home.requests if "/projects/8" in request.path]


@pytest.mark.parametrize("forge_name", ["gitlab"])
async def test_a_touched_note_counts_as_edited_where_the_server_cannot_say(forge, home):
    note = {
        "id": 5,
        "body": "fix",
        "created_at": "2026-01-02T03:04:05Z",
        "updated_at": "2026-01-02T03:04:09Z",
    }
    home.answer = canned(
        {"/notes/5": note, "/graphql": {"errors": [{"message": "Field 'note' doesn't exist"}]}}
    )

    assert (await forge.comment(CommentRef(1, 5))).edited


@pytest.mark.parametrize("forge_name", ["github"])
async def test_only_each_workflows_newest_run_of_the_branchs_code_counts(forge, home):
    def run(number, workflow, conclusion, event="push"):
        place = {"head_sha": "abc", "head_branch": "main", "path": f"{workflow}.yml", "html_url": ""}
        ending = {"status": "completed", "conclusion": conclusion}
        return {"id": number, "workflow_id": workflow, "event": event, **place, **ending}

    runs = [
        *(run(1, 1, "failure"), run(2, 1, "success")),
        *(run(3, 2, "startup_failure"), run(4, 2, "skipped")),
        run(5, 3, "failure", event="issues"),
    ]
    lists = {"/runs": "workflow_runs", "/jobs": "jobs", "/check-runs": "check_runs", "/status": "statuses"}
    home.answer = canned({end: {key: runs if end == "/runs" else []} for end, key in lists.items()})

    (job,) = (await forge.branch_ci(MAIN)).failures

    assert (job.name, job.reason, job.rerunnable) == ("2.yml", "startup_failure", False)


@pytest.mark.parametrize("forge_name", ["github"])
@pytest.mark.parametrize(
    ("role", "rules", "listed", "allowed"),
    [
        ("write", [], 5, True),
        ("write", [], 6, False),
        ("maintain", [], 6, True),
        ("maintain", [{"type": "update"}], 5, False),
        ("admin", [{"type": "update"}], 6, True),
    ],
)
async def test_githubs_restrictions_on_a_branch_bind_a_merge(forge, home, role, rules, listed, allowed):
    protection = {"restrictions": {"users": [{"id": listed}]}}
    branch = {"name": "main", "commit": {"sha": "abc"}, "protected": True, "protection": protection}
    permission = {"permission": "write", "role_name": role, "user": {"id": 5}}
    home.answer = canned({"/rules/branches/main": rules, "/branches/main": branch, "/permission": permission})

    assert await forge.may_merge(User(5, "author"), "main") == allowed


@pytest.mark.parametrize("forge_name", ["gitlab"])
@pytest.mark.parametrize(
    ("grant", "allowed"),
    [
        ({"access_level": 40}, True),
        ({"access_level": 0}, False),
        ({"access_level": 40, "user_id": 5}, True),
        ({"access_level": 40, "user_id": 6}, False),
        ({"access_level": 40, "deploy_key_id": 5}, False),
        ({"access_level": 40, "group_id": 1}, True),
        ({"access_level": 40, "group_id": 2}, False),
    ],
)
async def test_gitlabs_list_of_who_may_merge_binds_even_a_maintainer(forge, home, grant, allowed):
    rules = [
        {"name": "m*", "merge_access_levels": [grant]},
        {"name": "x", "merge_access_levels": [{"user_id": 5}]},
    ]
    home.answer = canned(
        {
            "/groups/2/members/all/5": {"access_level": 10},
            "/members/all/5": {"access_level": 40},
            "/branches/main": {"commit": {"id": "abc"}, "protected": True},
            "/protected_branches": rules,
        }
    )

    assert await forge.may_merge(User(5, "maintainer"), "main") == allowed
