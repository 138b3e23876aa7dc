"""Several failed jobs in one budget, with a matrix's identical failures told once."""

from collections.abc import Sequence

from pipeline_worker.distill.causes import digest
from pipeline_worker.distill.result import Distilled, Kind
from pipeline_worker.distill.single import distill

# A patch is needed if any job needs one; a rerun is enough only if it is enough for all.
PRECEDENCE: tuple[Kind, ...] = ("code", "unknown", "flaky", "infrastructure")
SMALLEST_SHARE = 400
NAMED = 6
LONGEST_NAME = 80

Group = tuple[list[str], Distilled]


def merge(jobs: Sequence[tuple[str, Distilled]], budget: int = 4000) -> Distilled:
    """One result for (job name, result) pairs. It needs a person only if every job does."""
    groups: dict[str, Group] = {}
    for name, result in sorted(
        jobs, key=lambda job: (bool(job[1].needs_person), PRECEDENCE.index(job[1].kind), job[0])
    ):
        groups.setdefault(result.fingerprint or result.excerpt, ([], result))[0].append(name)
    if not groups:
        return Distilled("")
    results = [result for _, result in jobs]
    first = next(iter(groups.values()))[1]
    causes = tuple(sorted({cause for result in results for cause in result.causes}))
    # A job with no known cause may hide anything, so the whole cannot be called the same as another.
    known = all(result.causes for result in results)
    return Distilled(
        excerpt=_excerpt(list(groups.values()), budget),
        kind=first.kind,
        fingerprint=digest(causes) if known else "",
        headline=first.headline,
        causes=causes if known else (),
        command=first.command,
        needs_person=first.needs_person,
        cut=any(result.cut for result in results),
    )


def _excerpt(groups: list[Group], budget: int) -> str:
    count = max(1, budget // SMALLEST_SHARE)
    shown, rest = groups[:count], [name for names, _ in groups[count:] for name in names]
    footer = [f"== Also failed: {_listed(rest)}"[: budget // 4]] if rest else []
    left = budget - sum(len(text) + 2 for text in footer)
    parts: dict[int, str] = {}
    # Shortest first, so that what one does not need goes to the others.
    for index in sorted(range(len(shown)), key=lambda index: len(shown[index][1].excerpt)):
        parts[index] = _part(shown[index], max(0, left // (len(shown) - len(parts)) - 2))
        left -= len(parts[index]) + 2
    return "\n\n".join([*(parts[index] for index in sorted(parts)), *footer])[:budget]


def _part(group: Group, share: int) -> str:
    names, result = group
    title = f"== {_listed(names)}"[: share // 2]
    room = share - len(title) - 1
    if room < 1:
        return title
    fits = len(result.excerpt) <= room
    return f"{title}\n{result.excerpt if fits else distill(result.excerpt.encode(), room).excerpt}"


def _listed(names: list[str]) -> str:
    listed = ", ".join(" ".join(name.split())[:LONGEST_NAME] for name in names[:NAMED])
    return listed if len(names) <= NAMED else f"{listed} and {len(names) - NAMED} more"
