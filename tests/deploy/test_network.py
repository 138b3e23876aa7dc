"""A private authority and a proxy, named by the standard variables alone, serve every client."""

import socket
import ssl
import sys
from pathlib import Path

import pytest
import trustme
from aiohttp import web
from yarl import URL

from pipeline_worker import network
from pipeline_worker.agents.endpoint import find_endpoint
from pipeline_worker.agents.probe import why_unreachable
from pipeline_worker.errors import BadInput, RetryLater
from pipeline_worker.forge.github.manifest import convert
from pipeline_worker.forge.signin import Grant, sign_ins
from pipeline_worker.sandbox.egress import rules
from pipeline_worker.settings.agents import AgentSettings
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import simulate
from pipeline_worker.store.connection import redis_problem
from tests.agents.conftest import DONE, Fix
from tests.agents.test_command import ASK_THE_MODEL
from tests.deploy.company import PASSWORD
from tests.world import BUGGY

FILES = {"README.md": "Hello\n"}


@pytest.fixture
def hide(company):
    """Puts a server behind TLS and the proxy, and sets the variables that lead there."""

    async def hide(url, proxy="http", **options):
        company.trust()
        await company.use_proxy(proxy)
        return company.beyond_proxy(await company.with_tls(url), **options)

    return hide


@pytest.mark.parametrize("proxy", ["http", "https"])
async def test_a_fix_is_pushed_with_the_forge_and_the_model_behind_a_proxy(world, hide, proxy):
    forge_url, model_url = await hide(world.forge.url, proxy), await hide(world.model.url, proxy)
    world.forge.url, world.forge.storage_url = forge_url, await hide(world.forge.storage_url, proxy)
    await world.restart(**{f"{world.forge.name}__url": forge_url}, agent__base_url=f"{model_url}/v1")
    world.will_repair()

    change = await world.open_change({"total.sh": BUGGY})

    assert len(await change.bot_commits()) == 1
    assert "**Fixed.**" in change.bot_comments[0].body


@pytest.mark.parametrize("name", ["github", "gitlab"])
async def test_sign_in_goes_the_same_way(name, tmp_path, hide, monkeypatch):
    async with simulate(name, tmp_path) as forge:
        address = {f"PIPELINE_WORKER_{name.upper()}__URL": await hide(forge.url)}
        sign_in = sign_ins(load_settings(environment=forge.oauth.environment() | address))[name]
        grant = Grant(forge.token_for(forge.add_user("maintainer")))

        assert (await sign_in.user(grant)).login == "maintainer"
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(RetryLater, match="Certificate"):
            await sign_in.user(grant)


async def test_so_does_the_manifest_flow(hide, aiohttp_raw_server):
    async def refuse(request):
        return web.json_response({"message": "Not Found"}, status=404)

    url = await hide(f"http://127.0.0.1:{(await aiohttp_raw_server(refuse)).port}")

    with pytest.raises(BadInput, match="no longer accepts this code"):
        await convert(url, "used")


async def test_an_agent_program_and_doctors_probe_reach_the_model(bench, model, hide, tmp_path, monkeypatch):
    url = f"{await hide(model.url)}/v1"
    (tmp_path / "agent.py").write_text(ASK_THE_MODEL)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")  # an unconfined program gets the variables too
    await bench.start(
        "command", "unconfined", command=[sys.executable, str(tmp_path / "agent.py")], base_url=url
    )
    model.will(answer=DONE)
    endpoint = find_endpoint(AgentSettings(base_url=url, model="any", api_key="wrong"), {})

    assert (await bench.turn()).answer == Fix(**DONE)
    assert "cannot be reached" not in await why_unreachable(endpoint)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "Certificate" in await why_unreachable(endpoint)


@pytest.mark.parametrize("variable", network.AUTHORITY_VARIABLES)
async def test_redis_is_trusted_by_the_same_authority_and_reached_directly(company, redis_url, variable):
    url = (await company.with_tls(redis_url)).replace("https:", "rediss:")
    await company.use_proxy()

    assert "certificate verify failed" in await redis_problem(url)
    company.trust(variable)
    assert await redis_problem(url) == ""
    assert company.asked == []


async def test_set_up_installs_from_a_declared_index_behind_the_proxy(check_out, start_index, hide):
    index = await start_index()
    index.publish(await hide(index.url))
    workspace = await check_out(FILES, indexes=index.declared())

    got = await workspace.sh(f"curl -fsS {index.url}/npm/greeting; env")

    assert '"latest": "1.0.0"' in got
    assert PASSWORD not in got


@pytest.fixture
def no_outside_names(monkeypatch):
    """As behind many proxies, only the company's own names resolve."""
    look_up = socket.getaddrinfo

    def only_inside(host, *rest, **more):
        if host != "wiki.test" and not host.startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return look_up("127.0.0.2" if host == "wiki.test" else host, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", only_inside)


@pytest.mark.parametrize("proxy", ["http", "https"])
async def test_set_up_reaches_public_hosts_through_the_proxy_and_no_private_one(
    check_out, start_index, company, hide, no_outside_names, monkeypatch, proxy
):
    server = await start_index()
    public = [
        await hide(server.url, proxy, host="packages.test"),
        company.beyond_proxy(server.url, "packages.test"),
    ]
    private = [company.beyond_proxy(server.url, host) for host in ("wiki.test", "wiki", "127.0.0.2")]
    monkeypatch.setattr(rules, "WEB_PORTS", [URL(url).port for url in public + private])
    workspace = await check_out(FILES, setup_hosts=["*"])
    targets = [*public, *private, *(f"--proxytunnel {url}" for url in private)]
    script = "".join(f"curl -s -o /dev/null -w '%{{http_code}} ' {one}/open || true\n" for one in targets)

    codes = (await workspace.prepare(script, shared=False)).output.split()

    assert codes == ["200"] * 2 + ["403"] * 3 + ["000"] * 3
    assert company.asked == [URL(url).raw_authority for url in public]


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("example.com", "https://git.example.com", True),
        ("", "https://localhost:11434/v1", True),
        ("", "https://[::1]/v1", True),
        ("other.test, .EXAMPLE.com", "https://example.com/x", True),
        ("*.example.com", "https://git.example.com", True),
        ("example.com", "https://notexample.com", False),
        ("example.com:443", "https://example.com", True),
        ("example.com:8443", "https://example.com", False),
        ("10.0.0.0/8", "https://10.1.2.3:8443", True),
        ("10.0.0.0/8,", "https://11.1.2.3", False),
        ("[::1]", "https://[::1]:8443", True),
        ("*", "https://example.com", True),
    ],
)
def test_no_proxy_as_people_write_it(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("https_proxy", "proxy.test:3128\n")
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert network.proxy_for(url) == (None if direct else "http://proxy.test:3128")


def test_a_bad_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2/x@proxy.test")

    with pytest.raises(BadInput, match="HTTPS_PROXY must be a URL") as raised:
        network.proxy_for("https://example.com")
    assert "hunter2" not in str(raised.value)


def test_a_private_authority_adds_to_the_systems_and_brings_no_key(tmp_path, monkeypatch):
    public = len(ssl.create_default_context(cafile=network.authorities_file()).get_ca_certs())
    authority, file = trustme.CA(), tmp_path / "saved.pem"
    pem = authority.cert_pem.bytes() + authority.private_key_pem.bytes()
    file.write_bytes(b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"))
    monkeypatch.setenv("SSL_CERT_FILE", str(file))

    assert len(network.private_trust().get_ca_certs()) == public + 1
    assert b"PRIVATE KEY" not in Path(network.authorities_file()).read_bytes()


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_an_unusable_authority_file_is_named(tmp_path, monkeypatch, content):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))

    with pytest.raises(BadInput, match=r"REQUESTS_CA_BUNDLE names .*ca\.pem"):
        network.private_trust()
