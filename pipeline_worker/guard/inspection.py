"""Running every rule over a patch."""

from collections.abc import Collection, Iterable, Sequence

from pipeline_worker.guard import assertions, cases, files, hollowing, patterns, scripts, settings
from pipeline_worker.guard.leaks import leaks
from pipeline_worker.guard.patch import parse_patch
from pipeline_worker.guard.rulebook import load
from pipeline_worker.guard.source import edits_of
from pipeline_worker.guard.verdict import Finding, Verdict
from pipeline_worker.text.secrets import redact

LONGEST_EXCERPT = 160


def inspect_patch(patch: bytes, *, protected: Sequence[str] = (), secrets: Collection[str] = ()) -> Verdict:
    """Judge a patch. `protected` adds to the default paths; `secrets` are values that it must not contain.

    More lines of context give better answers. Raises BadInput if the patch cannot be read in full.
    """
    parsed = parse_patch(patch)
    if leaked := _tidy(leaks(parsed, secrets), secrets):
        return Verdict(holds=leaked, secret=True)
    edits = [edit for file in parsed.files for edit in edits_of(file)]
    found = list(files.inspect(parsed.files, protected))
    for rules in (patterns, cases, assertions, hollowing, settings, scripts):
        found += rules.inspect(edits)
    findings = _tidy(found, secrets)
    passing = load("files")["notes"]
    return Verdict(
        holds=tuple(finding for finding in findings if finding.rule not in passing),
        notes=tuple(finding for finding in findings if finding.rule in passing),
    )


def _tidy(findings: Iterable[Finding], secrets: Collection[str]) -> tuple[Finding, ...]:
    """In file order, one for each rule and line, and fit to show."""
    unique = {(finding.path, finding.line or 0, finding.rule): finding for finding in findings}
    return tuple(
        Finding(
            found.rule,
            redact(found.path, secrets),
            found.line,
            found.reason,
            _shorten(redact(found.excerpt, secrets)),
        )
        for _, found in sorted(unique.items())
    )


def _shorten(excerpt: str) -> str:
    line = " ".join(excerpt.split())
    return line if len(line) <= LONGEST_EXCERPT else line[: LONGEST_EXCERPT - 1] + "…"
