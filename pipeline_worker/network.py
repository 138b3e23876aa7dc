"""The proxy and the certificate authorities that the environment names, read once for every client.

Each library has its own reading of these variables, and some would also send logins from ~/.netrc.
"""

import os
import re
import ssl
import tempfile
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from pipeline_worker.errors import BadInput

AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


def is_web_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:  # Its words can quote a password.
        return False


def proxy_for(url: str) -> str | None:
    """The proxy on the way there, with its login if it has one."""
    from urllib.request import getproxies_environment

    target, named = urlsplit(url), getproxies_environment()
    proxy = named.get(target.scheme, "").strip()
    if not proxy and is_web_url(named.get("all", "")):  # it is as often a SOCKS one, for other programs
        proxy = named["all"]
    if not proxy or not is_web_url(url) or _is_exempt(url, named.get("no", "")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_web_url(proxy):
        raise BadInput(
            f"{target.scheme.upper()}_PROXY must be a URL such as http://proxy.example.com:3128. "
            "Percent-encode any / ? # or @ in its password."
        )
    # Another machine's loopback is not ours, and a local model's key must not travel there.
    return None if _is_loopback(url) and not _is_loopback(proxy) else proxy


def _is_loopback(url: str) -> bool:
    return _is_exempt(url, "localhost 127.0.0.0/8 ::1")


def _is_exempt(url: str, no_proxy: str) -> bool:
    target = urlsplit(url)
    host, port = target.hostname or "", target.port or (443 if target.scheme == "https" else 80)
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.lstrip("*.")
        if entry == "*" or f".{host}".endswith(f".{name}") or f".{host}:{port}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
    return False


def has_private_authorities() -> bool:
    return bool(_named())


def authorities_file() -> str:
    """A bundle of the system's authorities and the private ones, for clients that take a file."""
    named = _named()
    if not named:
        return _system_bundle()
    if not Path(_bundle(named).name).exists():  # old temporary files get swept
        _bundle.cache_clear()
    return _bundle(named).name


def private_trust() -> ssl.SSLContext | None:
    """The same as a context. None if there is nothing to add to a client's own, which costs time to load."""
    return _context(authorities_file()) if _named() else None


def _named() -> tuple[tuple[str, str], ...]:
    variables = (*AUTHORITY_VARIABLES, "SSL_CERT_DIR")
    return tuple((name, value) for name in variables if (value := os.environ.get(name, "").strip()))


def _system_bundle() -> str:
    import certifi

    return next((path for path in _SYSTEM_BUNDLES if Path(path).exists()), certifi.where())


@cache
def _context(bundle: str) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=bundle)


@cache
def _bundle(named: tuple[tuple[str, str], ...]) -> IO[bytes]:
    parts = [Path(_system_bundle()).read_bytes()]
    for variable, value in named:
        if variable in AUTHORITY_VARIABLES:
            parts.append(_certificates(variable, Path(value)))
        else:
            folders = map(Path, value.split(os.pathsep))
            parts += [file.read_bytes() for one in folders for file in one.glob("*.[0-9]") if file.exists()]
    bundle = tempfile.NamedTemporaryFile(prefix="authorities-", suffix=".pem")  # noqa: SIM115 (the cache holds it)
    bundle.write(b"\n".join(dict.fromkeys(parts)))
    bundle.flush()
    return bundle


def _certificates(variable: str, file: Path) -> bytes:
    """Without whatever else the file holds, such as a key, since jobs can read the bundle."""
    try:
        found = b"\n".join(_CERTIFICATE.findall(file.read_bytes()))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found.decode())
    except (OSError, ValueError):
        raise BadInput(
            f"{variable} names {file}, from which no certificate can be read. Name the authority's PEM file."
        ) from None
    return found
