import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from yarl import URL

from pipeline_worker.sandbox.egress import rules
from pipeline_worker.settings.sandbox import PackageIndex
from tests.sandbox.index import PASSWORD

FILES = {"a": "1"}
NOT_PUBLIC = """0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00:ec2::254 ff0e::1
::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1"""


def test_only_ordinary_internet_addresses_are_public():
    assert [address for address in NOT_PUBLIC.split() if rules.is_public(address)] == []
    assert all(
        map(rules.is_public, ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
    )


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_changes_nothing(address):
    assert (
        rules.is_public(f"::ffff:{address}")
        == rules.is_public(f"64:ff9b::{address}")
        == rules.is_public(str(address))
    )


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("Files.Example.com.", 443, True),
        ("files.example.com", 6379, False),
        ("files.example.com.other.example", 443, False),
        ("otherexample.com", 80, False),
    ],
)
def test_the_operator_can_narrow_the_hosts(host, port, allowed):
    assert rules.host_allowed(host, port, ["*.example.com"]) == allowed


def test_a_credential_goes_only_below_the_declared_address():
    [route] = rules.routes_for([PackageIndex(url="https://Forge.example/packages/npm", token=PASSWORD)])
    paths = ["-other/a", "/../../api", "/%2e%2e/api", "/..%2fapi", "/%252e%252e/api", "/..;/api", "/..\\api"]
    others = ["http://forge.example", "https://forge.example:444", "https://forge.example.other.example"]

    assert route.covers(URL("https://forge.example/packages/npm/@team%2fa..b", encoded=True))
    assert not [
        path for path in paths if route.covers(URL(f"https://forge.example/packages/npm{path}", encoded=True))
    ]
    assert not [origin for origin in others if route.covers(URL(f"{origin}/packages/npm/a"))]
    assert PASSWORD not in repr(route)


@pytest.mark.parametrize(
    "url", ["packages.example", "ftp://a.example", f"https://reader:{PASSWORD}@a.example"]
)
def test_a_bad_index_address_is_refused_without_echo(url):
    with pytest.raises(ValidationError) as raised:
        PackageIndex(url=url)

    assert PASSWORD not in str(raised.value)


@pytest.fixture
def curl(need):
    need("curl")
    return lambda url, options="": f"curl -s -o /dev/null -w '%{{http_code}} ' {options} {url} || true\n"


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2"])
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_job_can_read_an_index_and_do_nothing_else(check_out, start_index, curl, scheme, host):
    index, other = await start_index(scheme, host), await start_index()
    workspace = await check_out(FILES, indexes=index.declared())

    statuses = await workspace.sh(
        curl(f"{index.url}/npm/greeting")
        + curl(f"{index.url}/npm/greeting", "-X PUT")
        + curl(f"{index.url}/open")
        + curl(f"{index.url}/npm/../open", "--path-as-is")
        + curl(f"{other.url}/open")
        + curl(f"{other.url}/open", "--proxytunnel")
    )

    assert statuses == "200 403 403 403 403 000"
    assert (len(index.requests), other.requests) == (1, [])
    assert PASSWORD not in await workspace.sh("env; cat /proc/[0-9]*/cmdline /job/*.pem || true")


async def test_set_up_cannot_reach_a_private_address(check_out, start_index, curl, monkeypatch):
    server = await start_index(host="127.0.0.1")
    monkeypatch.setattr(rules, "WEB_PORTS", (server.port,))
    workspace = await check_out(FILES, setup_hosts=["127.0.0.1", "localhost"])
    urls = [f"http://{host}:{server.port}/open" for host in ("127.0.0.1", "localhost")]
    script = "".join(curl(url, f"--noproxy '' {tunnel}") for url in urls for tunnel in ("", "--proxytunnel"))

    result = await workspace.prepare(script, shared=False)

    assert result.output.split() == ["403", "000", "403", "000"]
    assert not server.requests


@pytest.fixture
async def public(start_index, monkeypatch):
    """A loopback server that the rules are made to take for a public one."""
    server = await start_index(host="127.0.0.3")
    monkeypatch.setattr(rules, "WEB_PORTS", (server.port,))
    monkeypatch.setattr(rules, "is_public", lambda address: address == "127.0.0.3")
    return server


async def test_public_hosts_are_open_to_set_up_alone_and_get_no_credential(
    check_out, start_index, public, curl
):
    index = await start_index()
    workspace = await check_out(FILES, setup_hosts=["127.0.0.3"], indexes=index.declared())
    script = curl(f"{public.url}/open") + curl(f"{public.url}/open", "--proxytunnel")

    assert (await workspace.prepare(script, shared=False)).output.split() == ["200", "200"]
    assert await workspace.sh(script) == "403 000"
    assert [request.headers.get("Authorization") for request in public.requests] == [None, None]


async def test_an_index_may_hand_a_download_to_a_public_host_only(check_out, start_index, public, curl):
    index, private = await start_index(), await start_index()
    targets = {"moved": "greeting", "stored": f"{public.url}/open", "private": f"{private.url}/open"}
    index.redirects = {f"/npm/{name}": target for name, target in targets.items()}
    workspace = await check_out(FILES, indexes=index.declared())

    assert await workspace.sh("".join(curl(f"{index.url}/npm/{name}") for name in targets)) == "302 200 403"
    assert [request.headers.get("Authorization") for request in public.requests] == [None]
    assert not private.requests
