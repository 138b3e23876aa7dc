"""Issues, and the labels that they share with merge requests."""

from collections.abc import Collection

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.api import OWN_ISSUE_PAGES, Query
from pipeline_worker.forge.gitlab.payloads import IssuePayload
from pipeline_worker.forge.gitlab.repository import GitLabRepository, topic_path
from pipeline_worker.model import Issue


def _listed(labels: Collection[str]) -> str:
    if split := [name for name in labels if "," in name]:
        raise BadInput(f"GitLab allows no comma in a label. Rename `{split[0]}`.")
    return ",".join(labels)


class GitLabIssues(GitLabRepository):
    async def issue(self, number: int) -> Issue | None:
        found = await self._api.find(IssuePayload, f"issues/{number}")
        return None if found is None or found.confidential else found.issue()

    async def own_issues(self) -> list[Issue]:
        query: Query = {"author_id": (await self.identity()).user.id}
        found = await self._api.pages(IssuePayload, "issues", query, newest=OWN_ISSUE_PAGES)
        return [each.issue() for each in found if not each.confidential]

    async def open_issue(self, title: str, description: str, labels: Collection[str] = ()) -> Issue:
        body = {"title": title, "description": description, "labels": _listed(labels)}
        return (await self._api.write(IssuePayload, "POST", "issues", body)).issue()

    async def close_issue(self, number: int, *, completed: bool = True) -> None:
        await self._api.send("PUT", f"issues/{number}", {"state_event": "close"})

    async def relabel(
        self, number: int, add: Collection[str] = (), remove: Collection[str] = (), *, issue: bool = False
    ) -> None:
        edits = {"add_labels": add, "remove_labels": [name for name in remove if name not in add]}
        if body := {field: _listed(names) for field, names in edits.items() if names}:
            await self._api.send("PUT", topic_path(number, issue), body)
