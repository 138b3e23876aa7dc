"""The Insights page. It reads daily totals and never a run, so it is as quick with any number of runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from aiohttp import web

from bot.web.access.guard import site_of, viewer_of
from bot.web.pages import figures
from bot.web.pages.forms import chosen
from bot.web.pages.render import page
from bot.web.pages.words import money
from bot.web.site import Site
from pipeline_worker.agents.protocol import Usage
from pipeline_worker.store.tallies import day_of

PERIODS = (14, 7, 30)
"""In days. The first is the default."""
TOTALS_AT_ONCE = 1500
"""Each is one repository's for one day. Webhooks are answered between one batch and the next."""
MAX_SPENDERS = 10
KEPT_SCOPES = 50

routes = web.RouteTableDef()


@dataclass
class Totals:
    tallies: dict[date, Counter[str]]
    spent: dict[date, Usage]


KEPT = web.AppKey("kept totals", dict[object, Totals])
"""Only today's totals can still change, so the earlier days' are read once."""


@routes.get("/insights")
async def show(request: web.Request) -> web.Response:
    site, viewer, repo = site_of(request), viewer_of(request), await chosen(request)
    period = next((one for one in PERIODS if str(one) == request.query.get("days")), PERIODS[0])
    repos = [repo] if repo else list(filter(viewer.sees, await site.storage.runs.repositories()))
    overall, limits, today = viewer.operator and not repo, site.settings.limits, day_of(site.now())
    totals = await _totals(request, tuple(one.key for one in repos), period, overall)
    spent_today = await site.storage.ledger.spent_on([(today, one.key) for one in repos])

    def used(usage: Usage) -> float:
        return usage.against_budget(limits.tokens_per_dollar)

    budget = limits.overall if overall else limits.repository if len(repos) == 1 else 0
    bars = [(day, (used(usage),)) for day, usage in totals.spent.items()]
    spenders = sorted(zip(repos, map(used, spent_today), strict=True), key=lambda pair: -pair[1])
    return page(
        request,
        "insights",
        period=period,
        periods=sorted(PERIODS),
        repositories=await site.repositories(viewer),
        fix_rate=figures.fix_rate(totals.tallies),
        time_to_green=figures.time_to_green(totals.tallies),
        cost_per_fix=figures.cost_per_fix(totals.tallies),
        findings=figures.findings_acted_on(totals.tallies),
        flakiest=figures.flakiest(totals.tallies, repos),
        spending=figures.Chart(("Spent",), list(bars), money, budget),
        spent=sum(totals.spent.values(), Usage()),
        spenders=[pair for pair in spenders[:MAX_SPENDERS] if pair[1]],
        limits=limits,
    )


async def _totals(request: web.Request, keys: tuple[str, ...], period: int, overall: bool) -> Totals:
    site, kept = site_of(request), request.app[KEPT]
    scope = (day_of(site.now()), keys, period, overall)
    if totals := kept.pop(scope, None):
        today = await _read(site, keys, 1, overall)
        totals = Totals(totals.tallies | today.tallies, totals.spent | today.spent)
    else:
        totals = await _read(site, keys, period, overall)
    kept[scope] = totals
    if len(kept) > KEPT_SCOPES:
        del kept[next(iter(kept))]
    return totals


async def _read(site: Site, keys: Sequence[str], period: int, overall: bool) -> Totals:
    days, ledger = list(await site.storage.tallies.by_day([], period)), site.storage.ledger
    totals = Totals({day: Counter() for day in days}, dict.fromkeys(days, Usage()))
    size = TOTALS_AT_ONCE // period
    for at in range(0, len(keys), size):
        batch = keys[at : at + size]
        for day, tallies in (await site.storage.tallies.by_day(batch, period)).items():
            totals.tallies.setdefault(day, Counter()).update(tallies)
        for day, usage in zip(days, await ledger.spent_over(days, [] if overall else batch), strict=True):
            totals.spent[day] += usage
    if overall:  # the ledger has that sum, with what removed repositories spent
        totals.spent = dict(zip(days, await ledger.spent_on([(day, "") for day in days]), strict=True))
    return totals
