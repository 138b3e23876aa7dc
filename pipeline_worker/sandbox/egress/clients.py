"""The variables that send package managers to the proxy and to the declared indexes."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from pipeline_worker.settings.sandbox import PackageIndex

PROXY_PORT = 18128
BUNDLE = "/job/authorities.pem"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PROXY_VARIABLES = (
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
)
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"),
    *("CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "npm_config_cafile"),
)


def client_environment(indexes: Sequence[PackageIndex], *, own_authority: bool) -> dict[str, str]:
    env = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{PROXY_PORT}")
    env |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(LOOPBACK))
    env["JAVA_TOOL_OPTIONS"] = " ".join(
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}" for scheme in ("http", "https")
    )
    if own_authority:
        env |= dict.fromkeys(_BUNDLE_VARIABLES, BUNDLE)
    if python := [index.url for index in indexes if index.kind == "pypi"]:
        env |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), python[0])
        if python[1:]:
            env |= dict.fromkeys(("PIP_EXTRA_INDEX_URL", "UV_INDEX"), " ".join(python[1:]))
        if plain := [urlsplit(url).netloc for url in python if url.startswith("http:")]:
            env["PIP_TRUSTED_HOST"] = " ".join(plain)
    if go := [index.url for index in indexes if index.kind == "go"]:
        env["GOPROXY"] = ",".join(go)
    for index in reversed(indexes):
        if index.kind == "npm" and index.scope:
            env[f"npm_config_{index.scope}:registry"] = index.url
        elif index.kind == "npm":
            env |= dict.fromkeys(("npm_config_registry", "YARN_NPM_REGISTRY_SERVER"), index.url)
    return env
