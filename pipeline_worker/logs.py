"""Logs go to stderr or a file: readable on a terminal, and one JSON object a line anywhere else."""

import logging
import re
import sys
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

HIDDEN = "[redacted]"
SECRET_FIELD = re.compile(r"(^|[_-])(token|secret|password|authorization|(api|private)[_-]key)$", re.I)
URL_PASSWORD = re.compile(r"(?<=://)[^\s/@]+(?=@)")
# They log every job's arguments or every request at INFO.
TALKATIVE_LIBRARIES = ("arq", "aiohttp.access", "httpx", "httpx2")


def configure_logging(level: int = logging.INFO, file: Path | None = None) -> None:
    """Covers the libraries' standard logging too. Calling it again replaces the earlier set-up."""
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain text: richer tracebacks show local variables.
        structlog.processors.format_exc_info,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty() and not file
        else structlog.processors.JSONRenderer()
    )
    handler = logging.FileHandler(file, encoding="utf-8", delay=True) if file else logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, _hide_secrets, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=level, force=True)
    for name in TALKATIVE_LIBRARIES:
        logging.getLogger(name).setLevel(max(level, logging.WARNING))
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )


def _hide_secrets(_logger: object, _method: str, record: EventDict) -> EventDict:
    return {name: _hide(name, value) for name, value in record.items()}


def _hide(name: str, value: Any) -> Any:
    if SECRET_FIELD.search(name):
        return HIDDEN
    if isinstance(value, dict):
        return {str(key): _hide(str(key), inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_hide(name, item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return URL_PASSWORD.sub(HIDDEN, str(value))
