"""What a review's turns add up to. Whatever no turn vouches for counts as unread."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from workers.context import Context
from workers.review.findings import Finding, ranked
from workers.review.order import plan_in_force
from workers.review.values import Discussion, Judgement, Plan, Point, Portion, Reading

TURN_FAILED = "its turn failed"
PRECEDENCE = ("confirm", "unjudged", "correct", "none")


@dataclass(frozen=True)
class Conclusion:
    plan: Plan
    read: frozenset[str]
    """The files that this round read."""
    unread: dict[str, str]
    findings: list[Finding]
    """The new ones, gravest first."""
    fixed: list[Finding]
    still_open: list[Finding]
    points: list[Point]
    problems: list[str]
    steering: tuple[str, ...]
    turns: int

    def judged(self, verdict: str) -> list[Point]:
        return [point for point in self.points if point.verdict == verdict]

    @property
    def waived(self) -> list[Finding]:
        """Resolved by the change's own author, and not seen to be fixed."""
        return [one for one in self.plan.earlier if one.state == "waived" and one not in self.fixed]

    @property
    def nothing_readable(self) -> bool:
        return len(self.plan.left_out) == len(self.plan.paths)

    @property
    def complete(self) -> bool:
        return not (self.unread or self.problems or self.judged("unjudged") or self.nothing_readable)

    @property
    def verdict(self) -> Literal["clean", "findings", "inconclusive"]:
        if self.findings or self.still_open or self.judged("confirm"):
            return "findings"
        return "clean" if self.complete else "inconclusive"


def conclusion_of(context: Context) -> Conclusion:
    plan, portions, discussions = plan_in_force(context), context.all(Portion), context.all(Discussion)
    return conclude(plan, portions, context.all(Reading), discussions, context.all(Judgement))


def conclude(
    plan: Plan,
    portions: Sequence[Portion],
    readings: Iterable[Reading],
    discussions: Sequence[Discussion] = (),
    judgements: Sequence[Judgement] = (),
) -> Conclusion:
    skipped = {
        one.number: Reading(one.number, problem="The workflow took no turn on the diff.") for one in portions
    }
    latest = skipped | {reading.number: reading for reading in readings}
    failed = {path: TURN_FAILED for one in portions if latest[one.number].problem for path in one.paths}
    credible = [reading for reading in latest.values() if not (reading.steered or plan.steering)]
    mended = {key for reading in credible for key in reading.fixed}
    mended -= {key for reading in latest.values() for key in reading.repeated}
    problems = [turn.problem for turns in (latest.values(), judgements) for turn in turns if turn.problem]
    steered = any(reading.steered for reading in latest.values())
    return Conclusion(
        plan=plan,
        read=frozenset(path for portion in portions for path in portion.paths if path not in failed),
        unread=plan.unread | failed,
        findings=ranked(finding for reading in latest.values() for finding in reading.findings),
        fixed=[finding for finding in plan.earlier if finding.in_doubt and finding.key in mended],
        still_open=[one for one in plan.earlier if one.state == "open" and one.key not in mended],
        points=_points(plan, discussions, judgements),
        problems=list(dict.fromkeys(problems)),
        steering=plan.steering or ("the change",) * steered,
        turns=len(portions) + len(discussions),
    )


def _points(plan: Plan, discussions: Sequence[Discussion], judgements: Sequence[Judgement]) -> list[Point]:
    """A thread that two turns were shown needs a verdict from both, and either can confirm it."""
    points = {point.digest: point for point in plan.points}
    given = {(one.number, point.digest): point for one in judgements for point in one.points}
    views = defaultdict(list)
    for discussion in discussions:
        for key in discussion.digests:
            views[key].append(given.get((discussion.number, key), points[key]))
    return [
        min(views[key] or [point], key=lambda view: PRECEDENCE.index(view.verdict))
        for key, point in points.items()
    ]
