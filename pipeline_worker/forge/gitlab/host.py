"""One HTTP exchange with GitLab, made off the event loop."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.cookiejar import DefaultCookiePolicy
from typing import Any

import gitlab
import msgspec
import requests
from requests.adapters import HTTPAdapter

from pipeline_worker.errors import RetryLater
from pipeline_worker.forge.api import (
    CONNECTIONS,
    GRAPHQL,
    SILENCE_SECONDS,
    USER_AGENT,
    Answer,
    Request,
    reason_in,
    wait_in,
    with_headers,
)
from pipeline_worker.forge.bodies import CHUNK
from pipeline_worker.forge.throttle import MINUTE
from pipeline_worker.network import authorities_file, proxy_for


class Unsuccessful(Exception):
    """Carries a response out past python-gitlab, whose own errors drop the headers."""

    def __init__(self, response: requests.Response) -> None:
        self.response = response


def _stop_at_failure(response: requests.Response, **_: Any) -> None:
    """Only a log's redirect is followed: it leads to storage, and python-gitlab takes the token off."""
    if response.status_code >= 300 and not (response.is_redirect and _is_log(response.request)):
        raise Unsuccessful(response)


def _is_log(request: requests.PreparedRequest) -> bool:
    return request.method == "GET" and request.path_url.endswith("/trace")


class _Adapter(HTTPAdapter):
    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        proxy = proxy_for(request.url or "")
        options |= {"verify": authorities_file(), "proxies": {"all": proxy} if proxy else {}}
        return super().send(request, *args, **options)


class Host:
    def __init__(self, url: str, token: str) -> None:
        self.web = url.removesuffix("/api/v4")
        self._gitlab = gitlab.Gitlab(self.web, private_token=token, user_agent=USER_AGENT)
        session = self._gitlab.session
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _Adapter(pool_maxsize=CONNECTIONS))
        session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        session.hooks["response"].append(_stop_at_failure)
        session.max_redirects = 4
        # Our own threads: the loop's few would make concurrent requests queue behind each other.
        self._threads = ThreadPoolExecutor(CONNECTIONS, thread_name_prefix="gitlab")

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._gitlab.session.close()

    async def exchange(self, request: Request) -> Answer:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._exchange, request)
        except (OSError, ValueError, gitlab.GitlabError) as error:
            # Only its kind: the text can hold a log's signed address.
            raise RetryLater(
                f"No usable answer to {request} from {self.web} ({type(error).__name__})."
            ) from None

    def _exchange(self, request: Request) -> Answer:
        deadline = time.monotonic() + request.seconds
        try:
            response = self._gitlab.http_request(
                request.method,
                f"{self.web}/api/graphql" if request.path == GRAPHQL else request.path,
                query_data=dict(request.query),
                post_data=request.body,
                streamed=True,
                timeout=min(request.seconds, SILENCE_SECONDS),
                obey_rate_limit=False,
                extra_headers={"If-None-Match": request.etag} if request.etag else None,
            )
        except Unsuccessful as failure:
            response = failure.response
        with response:
            body = request.collector(response.status_code)
            for chunk in response.iter_content(CHUNK):
                body.add(chunk)
                if time.monotonic() > deadline:
                    raise TimeoutError
        return with_headers(_deciphered(request, response, body.value()), response.headers, "ratelimit")


def _deciphered(request: Request, response: requests.Response, body: bytes) -> Answer:
    status, headers = response.status_code, response.headers
    if status == 429:
        wait = wait_in(headers, "ratelimit-reset")
        return Answer(status, message=reason_in(body), wait=MINUTE if wait is None else wait)
    if status >= 300:
        return Answer(status, message=reason_in(body), wait=wait_in(headers, None))
    if request.form != "json":
        return Answer(status, body)
    answer = Answer(status, msgspec.json.decode(body) if body else None)
    if request.path == GRAPHQL and isinstance(answer.data, dict) and answer.data.get("errors"):
        # A query that the server's schema rejects has no data; one that broke on the way has some.
        return Answer(502 if "data" in answer.data else 400, message=reason_in(body))
    if page := headers.get("x-next-page"):
        return replace(answer, next_page=f"?page={page}")
    return replace(answer, next_page=response.links.get("next", {}).get("url"))
