"""The `demo` command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pipeline_worker.errors import BadInput


def demo(
    *,
    forge: Annotated[Literal["github", "gitlab"], Parameter(help="Which forge to simulate.")] = "github",
    dir: Annotated[Path | None, Parameter(help="Leave the repository in DIR/origin.git to inspect.")] = None,
    open: Annotated[
        bool, Parameter(negative=(), help="Leave the dashboard running on the demo's data.")
    ] = False,
) -> None:
    """Watch the real service work against a simulated forge."""
    import asyncio
    import logging
    import tempfile

    from bot.cli.demo.show import show
    from bot.cli.signals import until_stopped
    from pipeline_worker.logs import configure_logging

    origin = dir.resolve() / "origin.git" if dir else None
    if origin and origin.exists():
        raise BadInput(f"{origin} is already there. Remove it, or name another folder.")
    try:
        if origin:
            origin.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make the folder {dir}: {error.strerror}. Name another.") from None
    configure_logging(logging.WARNING)
    with tempfile.TemporaryDirectory(prefix="pw-demo-") as folder:
        if not asyncio.run(until_stopped(show(forge, Path(folder), origin, stay=open))) and not open:
            raise KeyboardInterrupt
