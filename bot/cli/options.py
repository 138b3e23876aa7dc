"""Options that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def _port(_type: type, tokens: Sequence[Token]) -> int:
    text = tokens[0].value.strip() or str(DEFAULT_PORT)  # an empty variable counts as unset
    if not text.isdecimal():
        raise ValueError("Give --port or PORT a number from 0 to 65535.")
    return int(text)


Flag = Annotated[bool, Parameter(negative="")]
Host = Annotated[str, Parameter(help="Address to listen on; 0.0.0.0 for every interface.")]
Port = Annotated[
    int, Parameter(env_var="PORT", converter=_port, help="Port to listen on; 0 for any free one.")
]
EnvFile = Annotated[Path | None, Parameter(help="File of NAME=value settings. The environment overrides it.")]
