"""From a git remote's address to a forge, its host and a project. Nothing here touches disk or network."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from pipeline_worker.model import ForgeName

HOSTED: dict[ForgeName, str] = {"github": "https://github.com", "gitlab": "https://gitlab.com"}
_SCP = re.compile(r"(?:[^/@]*@)?(\[[^\]/]+\]|[^/:@]+):(.*)", re.DOTALL)
_OTHER_NAMES = re.compile(r"^(?:www|ssh|altssh|api)\.(?=git(?:hub|lab)\.com$|.*\.ghe\.com$)")


@dataclass(frozen=True)
class Address:
    host: str
    """Empty for a path on this machine."""
    path: str
    web: bool = False
    port: int | None = None
    """Only a web address's: that of SSH says nothing of where the API is."""

    @property
    def netloc(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")


@dataclass(frozen=True)
class Site:
    forge: ForgeName | None
    """None when the address does not tell."""
    url: str
    path: str


def parse_address(text: str) -> Address:
    """Any user and password are dropped."""
    text = text.strip()
    if "://" not in text:
        scp = _SCP.fullmatch(text)
        return Address(_host(scp[1].strip("[]")), _path(scp[2])) if scp else Address("", _path(text))
    try:
        url = urlsplit(text)
        web = url.scheme in ("http", "https")
        port = url.port if web and url.port != {"http": 80, "https": 443}[url.scheme] else None
    except ValueError:
        return Address("", "")
    return Address(_host(url.hostname or ""), _path(unquote(url.path)), web, port)


def same_host(one: str, other: str) -> bool:
    """Each is a web address, or a bare host."""
    first, second = (parse_address(url if "://" in url else f"https://{url}") for url in (one, other))
    return bool(first.host) and first.netloc == second.netloc


def find_site(
    addresses: Sequence[Address], configured: Mapping[ForgeName, str], forge: ForgeName | None = None
) -> Site | None:
    """`addresses` are spellings of one remote, and `configured` the URLs that the user has set.

    Those win: over the remote's host too, since SSH and the web are often on different names.
    """
    urls = {name: url for name, url in configured.items() if forge in (None, name)}
    for address in addresses:
        for name, url in urls.items():
            base = parse_address(url)
            if address.host == base.host and (not address.web or address.port == base.port):
                return Site(name, url, _project(address, base))
    if not addresses:
        return None
    hosted = next((address for address in addresses if _hosted(address.host)), None)
    address = hosted or next((one for one in addresses if one.host), addresses[0])
    forge = forge or _hosted(address.host) or _named(address.host)
    if forge is None and len(urls) == 1:
        [forge] = urls
    if forge in urls:
        return Site(forge, urls[forge], _project(address, parse_address(urls[forge])))
    # Never plain HTTP on a guess: a token would follow.
    return Site(forge, f"https://{address.netloc}", address.path) if address.host else None


def _project(address: Address, base: Address) -> str:
    if not address.host:
        return "/".join(address.path.split("/")[-2:])
    below = address.path.removeprefix(f"{base.path}/") if base.path else address.path
    # Over SSH a path has no prefix, so what looks like one is a group.
    return below if address.web else address.path


def _host(name: str) -> str:
    return _OTHER_NAMES.sub("", name.lower().rstrip("."))


def _path(text: str) -> str:
    return text.strip("/").removesuffix(".git").strip("/")


def _hosted(host: str) -> ForgeName | None:
    if host == "github.com" or host.endswith(".ghe.com"):
        return "github"
    return "gitlab" if host == "gitlab.com" else None


def _named(host: str) -> ForgeName | None:
    words = re.split(r"[.-]", host)
    return next((name for name in HOSTED if name in words), None)
