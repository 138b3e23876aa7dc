"""Reading request bodies. The sender is unknown until one is read, so size, time and memory are bounded."""

import asyncio

from aiohttp import web

MAX_BODY = 25 * 1024 * 1024  # the most that either forge sends
MAX_UNFINISHED = 8 * MAX_BODY
UPLOAD_SECONDS = 30  # the longest that either forge waits for an answer


class BodyReader:
    def __init__(self) -> None:
        self._unfinished = 0

    async def read(self, request: web.Request) -> bytes:
        if request.content.is_eof() and request.content.total_bytes <= MAX_BODY:
            return request.content.read_nowait()  # the usual case, which needs no timer
        _check_size(request.content_length or 0)
        body = bytearray()
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._unfinished += len(chunk)
                    _check_size(len(body))
                    if self._unfinished > MAX_UNFINISHED:
                        raise web.HTTPServiceUnavailable(
                            text="Too many large uploads at once. Send it again."
                        )
            return bytes(body)
        except TimeoutError:
            raise web.HTTPRequestTimeout(text=f"The body took more than {UPLOAD_SECONDS} s.") from None
        except (ConnectionError, web.RequestPayloadError):
            raise web.HTTPBadRequest(text="The body was cut short. Send it again.") from None
        finally:
            self._unfinished -= len(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY, size, text="The body is larger than 25 MiB.")
