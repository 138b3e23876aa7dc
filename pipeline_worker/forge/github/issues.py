"""Issues, and the labels that they share with pull requests."""

from collections.abc import Collection

from pipeline_worker.forge.api import OWN_ISSUE_PAGES, segment
from pipeline_worker.forge.github.payloads import IssuePayload
from pipeline_worker.forge.github.repository import GitHubRepository
from pipeline_worker.model import Issue


class GitHubIssues(GitHubRepository):
    async def issue(self, number: int) -> Issue | None:
        found = await self._api.find(IssuePayload, f"issues/{number}")
        if found is None or found.pull_request is not None:
            return None
        # A transferred issue redirects into another repository, which may be private.
        if not found.repository_url.lower().endswith(f"/{await self._api.name()}".lower()):
            return None
        return found.issue()

    async def own_issues(self) -> list[Issue]:
        query = {"creator": (await self.identity()).user.login, "state": "all"}
        found = await self._api.pages(IssuePayload, "issues", query, newest=OWN_ISSUE_PAGES)
        return [each.issue() for each in found if each.pull_request is None]

    async def open_issue(self, title: str, description: str, labels: Collection[str] = ()) -> Issue:
        body = {"title": title, "body": description, "labels": list(labels)}
        return (await self._api.write(IssuePayload, "POST", "issues", body)).issue()

    async def close_issue(self, number: int, *, completed: bool = True) -> None:
        reason = "completed" if completed else "not_planned"
        await self._api.send("PATCH", f"issues/{number}", {"state": "closed", "state_reason": reason})

    async def relabel(
        self, number: int, add: Collection[str] = (), remove: Collection[str] = (), *, issue: bool = False
    ) -> None:
        # Adding comes first, so that an interruption never leaves it with neither label.
        if add:
            await self._api.send("POST", f"issues/{number}/labels", {"labels": list(add)})
        for name in remove:
            if name not in add:
                await self._api.send("DELETE", f"issues/{number}/labels/{segment(name)}", tolerate=(404,))
