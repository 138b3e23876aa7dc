"""What the guard says about a patch."""

from pipeline_worker.model import Value


class Finding(Value):
    rule: str
    path: str
    line: int | None
    """In the new file, or for something removed in the old one. None for the file as a whole."""
    reason: str
    """In our own words."""
    excerpt: str = ""
    """The line or name concerned: redacted and short, but untrusted."""

    @property
    def place(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class Verdict(Value):
    holds: tuple[Finding, ...] = ()
    """Why a person must look first. The patch passes if there are none."""
    notes: tuple[Finding, ...] = ()
    """What passes but should be called out."""
    secret: bool = False
    """The patch adds a secret, which nobody can allow. `holds` then says only where."""
