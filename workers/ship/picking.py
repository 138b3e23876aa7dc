"""Numbers the rounds of a review from the command line, and lets its user choose what is posted."""

from collections.abc import Sequence

from msgspec.structs import replace

from pipeline_worker.engine.action import Arguments, Done, Wait, action
from pipeline_worker.model import Value
from pipeline_worker.standing import Status
from pipeline_worker.text.wording import counted
from workers.context import Context
from workers.local.values import Handover
from workers.review import messages
from workers.review.anchors import locate
from workers.review.conclusion import conclusion_of
from workers.review.findings import Finding, ranked, repeats
from workers.review.scope import Round
from workers.review.values import Reading, Ruling
from workers.steps.agent import TurnTaken
from workers.steps.gate import GATE_SECONDS

KEPT_BACK = -1
"""In place of a portion's number, for findings that an earlier round did not post."""
MAX_UNPOSTED = 100


class Choosing(Value):
    """An input: somebody is there to choose."""


class Row(Value):
    finding: Finding
    text: str
    """The comment, in Markdown."""
    checked: bool = True
    posted: bool = False
    """By an earlier round, so it is only for reading."""


class Menu(Value):
    round: int
    rows: tuple[Row, ...]


class Picked(Value):
    texts: dict[str, str] = {}
    """What to post, by the key of its finding."""
    cancelled: bool = False


class Unposted(Value):
    findings: tuple[Finding, ...] = ()


@action("pick-findings", "approvable", "withheld", "cancelled")
async def pick_findings(context: Context, arguments: Arguments) -> Done | Wait:
    """Leaves only the findings that are to be posted."""
    menu = context.latest(Menu) or await _menu(context)
    offered = [row for row in menu.rows if not row.posted]
    picked = context.latest(Picked)
    if picked is None and offered and context.latest(Choosing):
        return Wait(context.now() + GATE_SECONDS, menu, Handover())
    picked = picked or Picked({row.finding.key: row.text for row in offered if row.checked})
    if picked.cancelled:
        return Done("cancelled", Status("**Cancelled.** I have posted nothing, and remember nothing."))
    chosen = [_as_picked(context, row, picked) for row in offered if row.finding.key in picked.texts]
    unposted = tuple(row.finding for row in offered if row.finding.key not in picked.texts)
    emptied = [replace(one, findings=()) for one in {r.number: r for r in context.all(Reading)}.values()]
    outputs = [menu, *emptied, Reading(KEPT_BACK, tuple(chosen)), Round(menu.round), Unposted(unposted)]
    if unposted and not chosen:
        ruling = Ruling(
            False, f"**Not approved:** it has {counted(len(unposted), 'finding')} that I did not post."
        )
        return Done("withheld", *outputs, ruling)
    return Done("approvable" if context.services.settings.local.review_approve else "withheld", *outputs)


async def _menu(context: Context) -> Menu:
    review, dialect = conclusion_of(context), context.forge.dialect
    before = await _still_there(context, (context.note(Unposted) or Unposted()).findings)
    again = [
        old
        for old in before
        if not any(repeats(new, old) for new in (*review.findings, *review.plan.earlier))
    ]
    rows = [
        Row(one, messages.line_comment(one, dialect), checked=not any(repeats(one, old) for old in before))
        for one in ranked([*review.findings, *again])
    ]
    rows += [Row(one, one.url, checked=False, posted=True) for one in review.plan.earlier]
    return Menu((context.note(Round) or Round(0)).number + 1, tuple(rows))


async def _still_there(context: Context, findings: Sequence[Finding]) -> list[Finding]:
    """Those whose line of code the change still has, wherever it is now."""
    files, kept = {file.path: file for file in await context.code.diff()}, []
    for one in findings:
        place = locate(files.get(one.path), one.line, None, one.quote)
        if one.raised_at(context.head):
            kept.append(one)
        elif one.quote and place.anchor and place.quote.startswith(one.quote):
            kept.append(replace(one, line=place.line, anchor=place.anchor, suggestion=""))
    return kept


def _as_picked(context: Context, row: Row, picked: Picked) -> Finding:
    text, turn = picked.texts[row.finding.key].strip(), context.latest(TurnTaken)
    if text == row.text.strip():
        return row.finding
    credit = f"<sub>pipeline-worker review ({f'{turn.agent}, ' if turn else ''}edited)</sub>"
    return replace(row.finding, edited=f"{text}\n\n{credit}")


@action("remember-round")
async def remember_round(context: Context, arguments: Arguments) -> Done:
    """Only once it has been posted."""
    review, round, ruling = conclusion_of(context), context.need(Round), context.latest(Ruling)
    context.keep(round)
    context.keep(Unposted(context.need(Unposted).findings[:MAX_UNPOSTED]))
    headline = f"**Round {round.number}, on {context.head[:7]}: {messages.headline(review)}.**"
    parts = [
        headline,
        messages.findings_list(review.findings),
        *review.problems[:3],
        ruling.text if ruling else "",
    ]
    return Done("done", Status("\n\n".join(filter(None, parts))))
