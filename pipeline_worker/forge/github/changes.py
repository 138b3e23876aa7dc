"""Pull requests: finding, opening and merging them."""

import asyncio
from typing import Literal

from pipeline_worker.errors import Refused, RetryLater
from pipeline_worker.forge.api import Payload, Query, Request, overtaken, segment
from pipeline_worker.forge.github import queries
from pipeline_worker.forge.github.payloads import Account, PullRequest
from pipeline_worker.forge.github.repository import GitHubRepository
from pipeline_worker.forge.protocol import MergeMethod
from pipeline_worker.model import Change

NO_DRAFTS = "draft pull requests are not supported"
UNBLOCKED = ("CLEAN", "HAS_HOOKS", "UNSTABLE")


class Authorship(Payload):
    author: Account | None = None
    committer: Account | None = None


class Activity(Payload):
    actor: Account | None = None


class MergeState(Payload, rename="camel"):
    id: str
    head_ref_oid: str
    merged: bool
    merge_state_status: str
    is_merge_queue_enabled: bool
    is_in_merge_queue: bool
    auto_merge_request: dict[str, str | None] | None


class GitHubChanges(GitHubRepository):
    async def change(self, number: int) -> Change:
        pull = await self._api.get(PullRequest, f"pulls/{number}")
        if pull.base.repo and pull.base.repo.id != self.repo.id:
            self._shared.facts.forget(self.repo.id)
            raise RetryLater(f"{self.repo.path} now names another repository; we will look ours up again.")
        return pull.change(self.repo.id)

    async def changes_from(self, branch: str, source: int | None = None, owner: str = "") -> list[Change]:
        if source == self.repo.id or not (source or owner):
            source, owner = self.repo.id, (await self._api.name()).partition("/")[0]
        found = await self._open_changes({"head": f"{owner}:{branch}"} if owner else {})
        return [change for change in found if change.branch == branch and source in (None, change.source)]

    async def changes_at(self, sha: str) -> list[Change]:
        def current(changes: list[Change]) -> list[Change]:
            return [change for change in changes if change.state == "open" and change.head == sha]

        request = Request("GET", f"commits/{segment(sha)}/pulls", {"per_page": 100})
        answer = await self._api.call(request, tolerate=(409, 422))
        pulls = self._api.shaped(list[PullRequest], answer.data) if answer.ok else []
        # In a fork, the list also has pull requests into the parent.
        ours = [
            pull.change(self.repo.id)
            for pull in pulls
            if pull.base.repo and pull.base.repo.id == self.repo.id
        ]
        # It can miss pull requests from forks; one whose CI has just run was pushed to lately.
        return current(ours) or current(await self._open_changes({"sort": "updated", "direction": "desc"}, 1))

    async def _open_changes(self, query: Query, newest: int = 0) -> list[Change]:
        pulls = await self._api.pages(PullRequest, "pulls", {"state": "open", **query}, newest=newest)
        return [pull.change(self.repo.id) for pull in pulls]

    async def open_change(
        self, branch: str, target: str, title: str, description: str, *, draft: bool = False
    ) -> Change:
        body = {"head": branch, "base": target, "title": title, "body": description, "draft": draft}
        try:
            return (await self._api.write(PullRequest, "POST", "pulls", body)).change(self.repo.id)
        except Refused as refusal:
            if not (draft and NO_DRAFTS in str(refusal).lower()):
                raise
        return await self.open_change(branch, target, title, description)

    async def edit_change(
        self, change: Change, *, title: str | None = None, description: str | None = None
    ) -> Change:
        body = {name: text for name, text in (("title", title), ("body", description)) if text is not None}
        pull = await self._api.write(PullRequest, "PATCH", f"pulls/{change.number}", body)
        return pull.change(self.repo.id)

    async def set_draft(self, change: Change, draft: bool) -> None:
        pull = await self._api.get(PullRequest, f"pulls/{change.number}")
        if pull.draft != draft:
            mutation = queries.MAKE_DRAFT if draft else queries.MARK_READY
            await self._api.graphql(mutation, input={"pullRequestId": pull.node_id})

    async def pushers(self, change: Change) -> set[int]:
        commits, pushes = await asyncio.gather(
            self._api.pages(Authorship, f"pulls/{change.number}/commits"), self._pushes(change)
        )
        accounts = [push.actor for push in pushes]
        accounts += [account for commit in commits for account in (commit.author, commit.committer)]
        return {account.id for account in accounts if account and account.id}

    async def _pushes(self, change: Change) -> list[Activity]:
        """Anyone can put any name in a commit; this is GitHub's own record. A fork's is closed to us."""
        if change.fork:
            return []
        return await self._api.pages(Activity, "activity", {"ref": f"refs/heads/{change.branch}"})

    async def is_queued(self, change: Change) -> bool:
        state = await self._api.query(queries.QUEUE_STATE, "pullRequest", number=change.number)
        return bool(state["isInMergeQueue"])

    async def merge(self, change: Change, method: MergeMethod) -> Literal["merged", "scheduled", "queued"]:
        state = await self._merge_state(change)
        if state.head_ref_oid != change.head:
            raise overtaken(change)
        if state.merged:
            return "merged"
        if state.is_in_merge_queue:
            return "queued"
        if state.merge_state_status == "DIRTY":
            raise Refused(f"#{change.number} conflicts with its target. Resolve that first.")
        # Merging at once only when nothing blocks it keeps a privileged token from bypassing the rules.
        if state.merge_state_status not in UNBLOCKED and await self._schedule(state, method):
            return "scheduled"
        if state.is_merge_queue_enabled:
            await self._api.graphql(queries.ENQUEUE, input=_pinned(state))
            return "queued"
        path = f"pulls/{change.number}/merge"
        answer = await self._api.send("PUT", path, {"sha": change.head, "merge_method": method}, (409,))
        if not answer.ok:
            raise overtaken(change)
        return "merged"

    async def _schedule(self, state: MergeState, method: MergeMethod) -> bool:
        """False if there turns out to be nothing to wait for."""
        try:
            await self._api.graphql(
                queries.ENABLE_AUTO_MERGE, input=_pinned(state) | {"mergeMethod": method.upper()}
            )
        except Refused as refusal:
            if "clean status" in str(refusal) or "unstable status" in str(refusal):
                return False
            if state.merge_state_status == "UNKNOWN":
                raise RetryLater("GitHub is still working out whether this can be merged.") from None
            raise
        return True

    async def cancel_merge(self, change: Change) -> None:
        state = await self._merge_state(change)
        if state.auto_merge_request is not None:
            await self._api.graphql(queries.DISABLE_AUTO_MERGE, input={"pullRequestId": state.id})

    async def _merge_state(self, change: Change) -> MergeState:
        state = await self._api.query(queries.MERGE_STATE, "pullRequest", number=change.number)
        return self._api.shaped(MergeState, state)


def _pinned(state: MergeState) -> dict[str, str]:
    return {"pullRequestId": state.id, "expectedHeadOid": state.head_ref_oid}
