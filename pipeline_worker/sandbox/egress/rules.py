"""Where a job may connect, and which requests get a credential."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from yarl import URL

from pipeline_worker.settings.sandbox import PackageIndex

WEB_PORTS = (80, 443)
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Tunnels and protocol ranges that some Python versions call global, and Azure's host service.
_NOT_PUBLIC = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2002::/16", "2001::/23"))
)


def is_public(text: str) -> bool:
    """Whether an IP address is an ordinary one on the internet."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(str(IPv4Address(address.packed[-4:])))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _NOT_PUBLIC)


def host_allowed(host: str, port: int | None, patterns: Sequence[str]) -> bool:
    """Asked before any look-up, as a name sent to DNS already carries data out."""
    name = host.lower().removesuffix(".")
    return port in WEB_PORTS and any(fnmatchcase(name, each.strip().lower()) for each in patterns)


@dataclass(frozen=True)
class Route:
    """A declared address, and all below it."""

    prefix: URL
    authorization: str = field(default="", repr=False)

    def serves(self, host: str | None, port: int | None) -> bool:
        return (self.prefix.raw_host, self.prefix.port) == ((host or "").lower(), port)

    def covers(self, url: URL) -> bool:
        # Servers differ in what they decode and in what they take for a separator.
        climbs = re.search(r"[/\\]\.\.([/\\;]|\Z)", unquote(unquote(url.raw_path)))
        below = f"{unquote(url.raw_path)}/".startswith(self.prefix.path)
        return (
            url.scheme == self.prefix.scheme and self.serves(url.raw_host, url.port) and below and not climbs
        )


def routes_for(indexes: Sequence[PackageIndex]) -> list[Route]:
    """The most specific first."""
    routes = []
    for index in indexes:
        # A Python index keeps its files beside its listing.
        prefix = re.sub(r"/\+?simple/$", "/", index.url) if index.kind == "pypi" else index.url
        routes.append(Route(URL(prefix), _authorization(index)))
        routes += [Route(URL(url)) for url in index.downloads]
    return sorted(routes, key=lambda route: -len(route.prefix.path))


def _authorization(index: PackageIndex) -> str:
    if index.token:
        return f"Bearer {index.token.get_secret_value().strip()}"
    if index.password:
        pair = f"{index.username}:{index.password.get_secret_value().strip()}"
        return f"Basic {base64.b64encode(pair.encode()).decode()}"
    return ""
