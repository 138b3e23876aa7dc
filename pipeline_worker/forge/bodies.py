"""Collecting a response's body in bounded memory."""

from collections import deque

from pipeline_worker.errors import NeedsPerson

MIB = 1024 * 1024
CHUNK = 256 * 1024
MAX_BODY = 64 * MIB
LOG_HEAD = 4 * MIB
LOG_TAIL = 12 * MIB


class WholeBody:
    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._size = 0

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_BODY:
            raise NeedsPerson(f"The forge's answer is over {MAX_BODY // MIB} MB, which is more than we read.")
        self._chunks.append(chunk)

    def value(self) -> bytes:
        return b"".join(self._chunks)


class LogEnds:
    """A log's start, which has the set-up, and its end, which has the failure."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        if len(self._head) < LOG_HEAD:
            self._head += chunk
            return
        self._tail.append(chunk)
        self._tail_size += len(chunk)
        while self._tail_size - len(self._tail[0]) >= LOG_TAIL:
            size = len(self._tail.popleft())
            self._tail_size -= size
            self._dropped += size

    def value(self) -> bytes:
        gap = f"\n[{self._dropped:,} bytes of this log are left out here]\n" if self._dropped else ""
        return b"".join([self._head, gap.encode(), *self._tail])
