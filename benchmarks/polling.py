"""The requests that one round of polling makes, idle and busy."""

from datetime import timedelta

from benchmarks.report import Options, Row
from benchmarks.service import FORGES
from pipeline_worker.forge.forges import Forges
from pipeline_worker.forge.polling.cursor import Cursor
from pipeline_worker.model import ForgeName
from pipeline_worker.settings.load import load_settings
from pipeline_worker.simulator.forges import Repository, simulate


async def stir(repo: Repository, name: str) -> None:
    """A new labelled issue with a comment, and a new change with a line comment and failed CI."""
    person = repo.forge.owner
    issue = await repo.open_issue(person, name, labels=["bug"])
    await issue.comment(person, "Any news?")
    change = await repo.open_change(person, name, {f"{name}.txt": "One\n"})
    await change.add_thread(person, f"{name}.txt", 1, "Why?")


async def rounds(name: ForgeName, count: int, options: Options) -> list[Row]:
    (folder := options.folder / f"{name}-{count}").mkdir()
    async with simulate(name, folder, personal_token=True) as site:
        jobs = {"test": lambda: (1, "broken")}
        repos = [await site.create_repository(f"acme/shop{n}", {"a": "a"}, jobs) for n in range(count)]
        cursors: dict[Repository, Cursor] = {}
        settings = load_settings(environment=site.environment() | {"XDG_CONFIG_HOME": str(folder)})
        async with Forges(settings, clock=lambda: site.now().timestamp()) as forges:

            async def poll(state: str, seconds: int) -> Row:
                await site.settle()
                site.clock_offset += timedelta(seconds=seconds)
                before, events = len(site.requests), 0
                for repo in repos:
                    polled = await forges.poll(repo.model, cursors.get(repo))
                    cursors[repo], events = polled.cursor, events + len(polled.events)
                made = site.requests[before:]
                figure = (
                    f"{len(made)} requests, {sum(r.status == 304 for r in made)} of them 304; {events} events"
                )
                return Row(f"Polling {count} on {name}: {state}", figure)

            for repo in repos:
                await stir(repo, "old")
            rows = [await poll("first", 0)]
            await poll("", 180)
            rows.append(await poll("idle", 180))
            for repo in repos:
                await stir(repo, "new")
            return [*rows, await poll("every repository busy", 15), await poll("just after", 15)]


async def measure(options: Options) -> list[Row]:
    return [row for name in FORGES for count in (1, 50) for row in await rounds(name, count, options)]
