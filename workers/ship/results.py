"""What a finished command has to tell, for people and for scripts."""

from pathlib import Path
from typing import Any

from pipeline_worker.engine.run import Run
from pipeline_worker.settings import Settings
from pipeline_worker.store.lane import subject_of
from workers.conversation.fixes import Addressed
from workers.conversation.tasks import Tasks
from workers.review.conclusion import conclude
from workers.review.findings import Finding
from workers.review.scope import Round
from workers.review.values import Discussion, Judgement, Plan, Portion, Reading, Ruling
from workers.ship.kept import kept_folder
from workers.ship.picking import Unposted
from workers.ship.values import Captured, CleanedEarly, Intent, Landed, Shipment, Tidied, UsersHead
from workers.steps.propose import Opened
from workers.steps.push import Pushed


def kept_checkout(settings: Settings, run: Run) -> Path | None:
    folder = kept_folder(settings, run.all(Shipment)[-1])
    return folder if folder.exists() else None


def closing_lines(settings: Settings, run: Run) -> list[str]:
    lines = [*(run.latest(Tidied) or Tidied(())).lines]
    if run.state != "done" and run.latest(Captured) and not run.latest(CleanedEarly):
        lines.append("Your own tree is as you left it.")
    if run.state != "done" and (kept := kept_checkout(settings, run)):
        lines.append(f"The checkout is kept, and `resume` takes in what you mend there: {kept}")
    return lines


def shipping_facts(settings: Settings, run: Run) -> dict[str, Any]:
    shipment, captured, intent = run.all(Shipment)[-1], run.latest(Captured), run.latest(Intent)
    opened, published, landed = run.latest(Opened), run.latest(UsersHead), run.latest(Landed)
    kept = kept_checkout(settings, run)
    return {
        "branch": intent.branch
        if intent
        else shipment.branch or (captured.branch if captured else "") or None,
        "target": shipment.target,
        "number": opened.number if opened else subject_of(run).number or shipment.follows,
        "url": published.url if published else opened and opened.url,
        "commit": landed and landed.head,
        "result": landed.how if landed else "nothing" if run.state == "done" else None,
        "merged": landed is not None and landed.how == "merged",
        "recovery_ref": captured and captured.ref,
        "checkout": kept and str(kept),
    }


def review_facts(run: Run) -> dict[str, Any]:
    plan, round, ruling = run.latest(Plan), run.latest(Round), run.latest(Ruling)
    if plan is None or round is None:
        return {"verdict": None}
    review = conclude(plan, run.all(Portion), run.all(Reading), run.all(Discussion), run.all(Judgement))
    unposted = (run.latest(Unposted) or Unposted()).findings
    return {
        "round": round.number,
        "verdict": "findings" if unposted else review.verdict,
        "approved": ruling is not None and ruling.approved,
        "findings": [*map(_finding, review.findings)],
        "still_open": [*map(_finding, review.still_open)],
        "not_posted": [*map(_finding, unposted)],
        "threads": [{"url": point.url, "verdict": point.verdict} for point in review.points],
        "unread": sorted(review.unread),
    }


def fix_facts(run: Run) -> dict[str, Any]:
    tasks, addressed, pushed = run.latest(Tasks) or Tasks(()), run.latest(Addressed), run.latest(Pushed)
    return {
        "commit": pushed and pushed.commit,
        "files": list(pushed.draft.files) if pushed else [],
        "threads": [
            {"url": tasks.threads[one.index].comments[0].url, "verdict": one.verdict, "reply": one.reply}
            for one in (addressed.threads if addressed and run.state == "done" else ())
        ],
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in ("path", "line", "severity", "title")}
