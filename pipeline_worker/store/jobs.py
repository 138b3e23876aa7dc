"""How jobs look in Redis. The receiver writes them and stock arq workers read them."""

from typing import Any

from msgspec import msgpack

ROUTING_QUEUE = "pw:queue:routing"
"""Jobs `route(event)`, where `event` is an `Event` as JSON bytes. A queue's name is also the channel on
which new jobs are announced."""
LANE_QUEUE = "pw:queue:lanes"


def serialize(job: dict[str, Any]) -> bytes:
    # arq encodes an error as the result of a job that another worker has just finished.
    return msgpack.encode(job, enc_hook=repr)


def deserialize(data: bytes) -> dict[str, Any]:
    return msgpack.decode(data, type=dict[str, Any])
