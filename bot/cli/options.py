"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

Host = Annotated[str, Parameter(help="Address to listen on; 0.0.0.0 for every interface.")]
Port = Annotated[int, Parameter(env_var="PORT", help="Port to listen on; 0 for any free one.")]
EnvFile = Annotated[Path | None, Parameter(help="File of NAME=value settings. The environment overrides it.")]
