"""What distilling a log gives."""

from typing import Literal

from pipeline_worker.model import Value

Kind = Literal["code", "flaky", "infrastructure", "unknown"]


class Distilled(Value):
    """All of its text is redacted, and still untrusted."""

    excerpt: str
    kind: Kind = "unknown"
    fingerprint: str = ""
    """Empty when the log says nothing that tells one cause from another."""
    headline: str = ""
    """The one line that best names the cause."""
    causes: tuple[str, ...] = ()
    """Normalised and sorted; compare them with `same_cause`."""
    command: str = ""
    """The failed step's command or script, where the log shows it."""
    needs_person: str = ""
    """Why no patch can help, and what would."""
    cut: bool = False
    """The runner truncated the log, so the cause may be missing."""
