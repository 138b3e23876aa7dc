"""Reading the token counts out of a response as it passes by."""

import json
from typing import Any


class UsageReader:
    def __init__(self, streamed: bool) -> None:
        self._streamed = streamed
        self._unread = bytearray()
        self._report: dict[str, Any] = {}
        self.size = 0

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._unread += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line.removeprefix(b"data:"))

    def report(self) -> dict[str, Any]:
        self._read(self._unread.removeprefix(b"data:"))
        return self._report

    def _read(self, document: bytearray) -> None:
        if b'"usage"' not in document:
            return
        try:
            event = json.loads(document)
        except (ValueError, RecursionError):
            return
        match event:
            case (
                {"usage": dict(usage)}
                | {"message": {"usage": dict(usage)}}
                | {"response": {"usage": dict(usage)}}
            ):
                # Anthropic sends the input's counts first, and running totals after.
                self._report |= {name: value for name, value in usage.items() if value is not None}
