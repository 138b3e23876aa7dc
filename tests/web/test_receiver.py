import asyncio
import gzip
import io
import json
import signal
import socket
import sys
from datetime import UTC, datetime, timedelta

import aiohttp
import msgspec
import pytest
from arq.constants import job_key_prefix
from arq.worker import Worker, func
from standardwebhooks import Webhook

from bot.web import bodies
from bot.web.app import create_app
from bot.web.server import listening
from pipeline_worker.errors import BadInput
from pipeline_worker.events import Event
from pipeline_worker.settings import Settings
from pipeline_worker.store import intake
from pipeline_worker.store.connection import connect
from pipeline_worker.store.embedded import embedded_redis
from pipeline_worker.store.jobs import ROUTING_QUEUE, deserialize, serialize
from tests.web.deliveries import SECRET, SIGNING_TOKEN, comment, headers_for

BOTH_FORGES = {"github": {"webhook_secret": SECRET}, "gitlab": {"webhook_secret": SECRET}}


@pytest.fixture(params=["github", "gitlab"])
def forge(request):
    return request.param


@pytest.fixture
async def redis(redis_url):
    async with connect(redis_url) as client:
        yield client


@pytest.fixture
def start(aiohttp_client, redis_url):
    return lambda settings=BOTH_FORGES, url=redis_url: aiohttp_client(create_app(Settings(**settings), url))


@pytest.fixture
async def receiver(start):
    return await start()


async def post(receiver, forge, body, headers=None):
    headers = headers_for(forge, body) if headers is None else headers
    response = await receiver.post(f"/webhooks/{forge}", data=io.BytesIO(body), headers=headers)
    return response.status, await response.text()


async def queued(redis):
    jobs = [await redis.get(job_key_prefix + id.decode()) for id in await redis.zrange(ROUTING_QUEUE, 0, -1)]
    return [msgspec.json.decode(deserialize(job)["a"][0], type=Event) for job in jobs]


async def test_a_stock_arq_worker_gets_events_in_the_order_that_they_came(receiver, redis, forge):
    for number in range(1, 13):
        assert await post(receiver, forge, comment(forge, comment_id=number)) == (202, "queued")
    routed = []

    async def route(_context, event):
        routed.append(msgspec.json.decode(event, type=Event).comment.id)

    await Worker(
        [func(route, name="route")],
        queue_name=ROUTING_QUEUE,
        redis_pool=redis,
        job_serializer=serialize,
        job_deserializer=deserialize,
        max_jobs=1,
        poll_delay=0.001,
        burst=True,
        handle_signals=False,
    ).main()

    assert routed == list(range(1, 13))


async def test_workers_are_told_of_a_job_and_it_waits_for_them_for_ever(receiver, redis, forge):
    async with redis.pubsub() as listener:
        await listener.subscribe(ROUTING_QUEUE)
        await listener.get_message(timeout=None)
        await post(receiver, forge, comment(forge))
        assert (await listener.get_message(timeout=None))["type"] == "message"

    (job,), (delivery,) = await redis.keys(f"{job_key_prefix}*"), await redis.keys("pw:delivery:*")
    assert await redis.ttl(job) == -1
    assert await redis.ttl(delivery) == pytest.approx(timedelta(days=3).total_seconds(), abs=600)


async def test_a_burst_with_redeliveries_queues_each_event_once(receiver, redis, forge, monkeypatch):
    monkeypatch.setattr(intake, "MAX_GROUP", 7)
    sent = [(body, headers_for(forge, body)) for body in (comment(forge, comment_id=n) for n in range(30))]

    answers = await asyncio.gather(*(post(receiver, forge, *delivery) for delivery in sent * 2))

    assert all({*answers[n::30]} == {(202, "queued"), (202, "duplicate")} for n in range(30))
    assert sorted(event.comment.id for event in await queued(redis)) == list(range(30))


async def test_unwanted_and_unforeseen_events_are_accepted_with_the_reason(receiver, redis, forge):
    assert await post(receiver, forge, b"{}", headers_for(forge, b"{}") | {"X-GitHub-Event": "star"}) == (
        202,
        "ignored: this kind of event is not used",
    )
    status, reason = await post(receiver, forge, comment(forge, comment_id="a word"))
    assert (status, reason.partition(": Expected")[0]) == (202, "ignored: unexpected payload")
    assert await redis.dbsize() == 0


async def test_without_the_secret_nothing_gets_in(receiver, start, redis, forge):
    body = comment(forge)
    odd = {"X-Hub-Signature-256": "é", "X-Gitlab-Token": "é"}
    for headers in ({}, odd, headers_for(forge, body, secret="guess"), headers_for(forge, body, secret="")):
        assert (await post(receiver, forge, body, headers))[0] == 401
    for settings in ({}, {forge: {"webhook_secret": ""}}):
        status, answer = await post(await start(settings), forge, body, headers_for(forge, body, secret=""))
        assert status == 401
        assert f"PIPELINE_WORKER_{forge.upper()}__WEBHOOK_SECRET" in answer
    assert await redis.dbsize() == 0


async def test_a_gitlab_signing_token_makes_a_fresh_signature_a_must(start):
    receiver = await start({"gitlab": {"signing_token": SIGNING_TOKEN}})
    wants_both = await start({"gitlab": {"signing_token": SIGNING_TOKEN, "webhook_secret": SECRET}})
    body = comment("gitlab")

    def signed(minutes_ago=0, before=""):
        sent = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        signature = before + Webhook(SIGNING_TOKEN).sign("1", sent, body.decode())
        return {
            "Webhook-Id": "1",
            "Webhook-Timestamp": f"{int(sent.timestamp())}",
            "Webhook-Signature": signature,
        }

    token = {"X-Gitlab-Token": SECRET}
    for refused in (
        token,
        signed(6),
        signed() | {"Webhook-Id": "2"},
        signed() | {"Webhook-Signature": "v1,é ,"},
    ):
        assert (await post(receiver, "gitlab", body, refused))[0] == 401
    assert (await post(receiver, "gitlab", body + b" ", signed()))[0] == 401
    assert (await post(receiver, "gitlab", body, signed(before="v1,b2xk ")))[0] == 202
    answers = [await post(wants_both, "gitlab", body, proof) for proof in (token, signed(), token | signed())]
    assert [status for status, _ in answers] == [401, 401, 202]


def test_a_signing_token_that_is_none_stops_the_start(redis_url):
    with pytest.raises(BadInput, match="SIGNING_TOKEN must be whsec_"):
        create_app(Settings(gitlab={"signing_token": "plain words"}), redis_url)


async def test_malformed_json_is_a_bad_request(receiver, forge):
    deep = b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    not_utf8 = comment(forge).replace(b"fix", b"\xff")
    for body in (
        b"",
        b"[]",
        b"text",
        comment(forge)[:-1],
        comment(forge, comment_id="a")[:-1],
        deep,
        not_utf8,
    ):
        assert (await post(receiver, forge, body))[0] == 400
    assert (await post(receiver, forge, b"{", headers_for(forge, b"{", event="ping")))[0] == 400


async def test_bodies_are_taken_up_to_the_forges_limit(receiver, forge):
    largest = comment(forge).ljust(25 * 1024 * 1024)
    assert await post(receiver, forge, largest) == (202, "queued")
    assert (await post(receiver, forge, largest + b" "))[0] == 413
    unannounced = await receiver.post(f"/webhooks/{forge}", data=io.BytesIO(largest + b" "), chunked=True)
    assert unannounced.status == 413


async def test_a_compressed_body_is_not_inflated(receiver):
    body = gzip.compress(comment("gitlab"))
    headers = headers_for("gitlab", body) | {"Content-Encoding": "gzip"}
    assert (await post(receiver, "gitlab", body, headers))[0] == 400


@pytest.mark.parametrize(
    ("limit", "value", "status"), [("UPLOAD_SECONDS", 0, 408), ("MAX_UNFINISHED", 5, 503)]
)
async def test_unfinished_uploads_are_bounded(receiver, monkeypatch, limit, value, status):
    reader, writer = await asyncio.open_connection(receiver.host, receiver.port)
    with monkeypatch.context() as patch:
        patch.setattr(bodies, limit, value)
        writer.write(b"POST /webhooks/github HTTP/1.1\r\nHost: bot\r\nContent-Length: 99\r\n\r\nthe start")
        assert int((await reader.readline()).split()[1]) == status
    writer.close()
    assert await post(receiver, "github", comment("github")) == (202, "queued")


async def test_an_outage_is_admitted_and_ends_by_itself(start, tmp_path, forge):
    first, second = comment(forge, comment_id=1), comment(forge, comment_id=2)
    headers = headers_for(forge, second)
    async with embedded_redis(tmp_path) as url:
        receiver = await start(url=url)
        assert await post(receiver, forge, first) == (202, "queued")

    assert (await post(receiver, forge, second, headers))[0] == 503
    assert [(await receiver.get(path)).status for path in ("/healthz", "/readyz")] == [200, 503]

    async with embedded_redis(tmp_path), connect(url) as redis:
        assert await post(receiver, forge, second, headers) == (202, "queued")
        assert (await receiver.get("/readyz")).status == 200
        assert [event.comment.id for event in await queued(redis)] == [1, 2]


async def test_a_connection_lost_while_idle_costs_no_event(receiver, redis):
    await post(receiver, "gitlab", comment("gitlab", comment_id=1))
    await redis.client_kill_filter(_type="normal", skipme=True)
    assert await post(receiver, "gitlab", comment("gitlab", comment_id=2)) == (202, "queued")


async def test_a_redis_that_hangs_is_not_waited_for(receiver, redis, monkeypatch):
    await redis.client_pause(60_000, all=False)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(intake, "PATIENCE_SECONDS", 0.05)
            assert (await post(receiver, "gitlab", comment("gitlab")))[0] == 503
    finally:
        await redis.client_unpause()
    assert (await post(receiver, "gitlab", comment("gitlab")))[0] == 202
    assert len(await queued(redis)) == 1


async def test_a_delivery_that_redis_refused_is_not_taken_for_seen(receiver, redis):
    await redis.set(ROUTING_QUEUE, "not a queue")
    assert (await post(receiver, "gitlab", comment("gitlab")))[0] == 503
    await redis.delete(ROUTING_QUEUE)
    assert await post(receiver, "gitlab", comment("gitlab")) == (202, "queued")


async def test_every_real_payload_goes_through(receiver, redis, data, forge):
    answers = {}
    for file in data.glob(f"forges/{forge}/*.json"):
        # No sample mentions anybody.
        body = file.read_bytes().replace(b'"body": "', b'"body": "@a ').replace(b'"note": "', b'"note": "@a ')
        headers = headers_for(forge, body, event=file.name.partition(".")[0])
        answers[file.name] = await post(receiver, forge, body, headers)

    assert {
        name: answer for name, answer in answers.items() if answer[0] != 202 or "unexpected" in answer[1]
    } == {}
    events = await queued(redis)
    assert {event.kind for event in events} == {
        "ci",
        "opened",
        "pushed",
        "updated",
        "closed",
        "comment",
        "branch",
        "issue",
        "issue-opened",
        *["installation"] * (forge == "github"),
    }
    assert sum(event.failed for event in events) == {"github": 2, "gitlab": 1}[forge]
    assert all(len(msgspec.json.encode(event)) < 600 for event in events)


@pytest.mark.parametrize(
    ("host", "port", "complaint"),
    [
        ("127.0.0.1", None, "is in use"),
        ("127.0.0.1", 70_000, "no port 70000"),
        ("a" * 64, 0, "Cannot listen"),
    ],
)
async def test_an_unusable_address_is_explained(redis_url, host, port, complaint):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BadInput, match=complaint):
        async with listening(Settings(), redis_url, host, taken.getsockname()[1] if port is None else port):
            pass


async def run_web(folder, **variables):
    program = (
        "import sys; from bot.cli import main\n"
        "try: main()\n"
        "finally: print(sorted({'gidgethub', 'gitlab', 'workers'} & sys.modules.keys()))"
    )
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    environment = {"HOME": str(folder), **variables}
    return await asyncio.create_subprocess_exec(
        sys.executable, "-Pc", program, "web", env=environment, **pipes
    )


async def test_the_web_command_needs_only_redis_and_a_secret(tmp_path, redis_url):
    web = await run_web(
        tmp_path, PORT="0", REDIS_URL=redis_url, PIPELINE_WORKER_GITHUB__WEBHOOK_SECRET=SECRET
    )
    try:
        async with aiohttp.ClientSession(json.loads(await web.stderr.readline())["url"]) as session:
            assert await post(session, "github", comment("github")) == (202, "queued")
    finally:
        web.send_signal(signal.SIGTERM)
        heavy_imports, log = await web.communicate()
    assert (web.returncode, heavy_imports, json.loads(log)["event"]) == (0, b"[]\n", "stopped")


async def test_the_web_command_says_what_it_lacks(tmp_path):
    web = await run_web(tmp_path, PORT="")
    _, complaint = await web.communicate()
    assert web.returncode == 2
    assert b"Set PIPELINE_WORKER_REDIS_URL" in complaint
