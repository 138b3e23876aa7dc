"""A GitLab project: who may do what, and what it holds."""

import asyncio
import base64
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from pipeline_worker.errors import NeedsPerson, NotFound, Refused, Superseded
from pipeline_worker.forge.api import ENROLMENT_SECONDS, FACTS_SECONDS, Payload, Request, segment
from pipeline_worker.forge.gitlab.client import ProjectApi
from pipeline_worker.forge.gitlab.payloads import Account, Commit, user_of
from pipeline_worker.forge.protocol import Dialect
from pipeline_worker.model import Branch, FileEdit, FolderEntry, Identity, Remote, Repo, User

DEVELOPER = 30
MAINTAINER = 40
DIALECT = Dialect("GitLab", "merge request", "!", 900_000, "suggestion:-{above}+0", hides_queues=True)
PUSH_RULES = (
    "query PushRules($path: ID!) { project(fullPath: $path) { pushRules { rejectUnsignedCommits } } }"
)


class Member(Payload):
    access_level: int
    state: str = "active"
    membership_state: str = "active"


class BranchPayload(Payload):
    commit: Commit
    protected: bool
    developers_can_merge: bool = False
    developers_can_push: bool = False


class Grant(Payload):
    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None
    deploy_key_id: int | None = None


class ProtectedBranch(Payload):
    name: str
    merge_access_levels: tuple[Grant, ...] = ()
    push_access_levels: tuple[Grant, ...] = ()


class PushRule(Payload):
    reject_unsigned_commits: bool | None = None


class TreeEntry(Payload):
    id: str
    path: str
    mode: str


def topic_path(number: int, issue: bool) -> str:
    return f"{'issues' if issue else 'merge_requests'}/{number}"


def _actions(edit: FileEdit, parent: str) -> list[dict[str, Any]]:
    # With `last_commit_id`, GitLab refuses if anyone has changed the file since that commit.
    existing = {"file_path": edit.path, "last_commit_id": parent}
    if edit.content is None:
        return [{"action": "delete", **existing}]
    action = {"action": "create", "file_path": edit.path} if edit.new else {"action": "update", **existing}
    written = {**action, "encoding": "base64", "content": base64.b64encode(edit.content).decode()}
    chmod = {"action": "chmod", "file_path": edit.path, "execute_filemode": True}
    return [written, chmod] if edit.executable else [written]


class GitLabRepository:
    def __init__(self, api: ProjectApi) -> None:
        self._api = api
        self._shared = api.shared

    @property
    def repo(self) -> Repo:
        return self._api.repo

    @property
    def dialect(self) -> Dialect:
        return DIALECT

    async def identity(self) -> Identity:
        return await self._shared.identity.get("us", self._read_identity)

    async def _read_identity(self) -> Identity:
        us = await self._api.get(Account, "/user")
        private = f"{us.id}-{us.username}@users.noreply.{urlsplit(self._shared.host.web).hostname}"
        return Identity(user_of(us), us.name or us.username, us.commit_email or us.email or private)

    async def is_enrolled(self) -> bool:
        return await self._shared.flags.confirm(
            ("enrolled", self.repo.id), self._read_enrolment, ENROLMENT_SECONDS
        )

    async def _read_enrolment(self) -> bool:
        us = await self.identity()
        try:
            return await self.can_write(us.user)
        except NotFound:
            return False

    async def can_write(self, user: User) -> bool:
        return await self._access_level(user) >= DEVELOPER

    async def _access_level(self, user: User, holder: str = "") -> int:
        # Without `all`, membership through a group would be missed.
        member = await self._api.find(Member, f"{holder}members/all/{user.id}")
        return member.access_level if member and member.state == member.membership_state == "active" else 0

    async def is_bot(self, user: User) -> bool:
        async def read() -> bool:
            account = await self._api.find(Account, f"/users/{user.id}")
            return user_of(account).bot

        return user.bot or await self._shared.flags.get(("bot", user.id), read)

    async def may_merge(self, user: User, target: str) -> bool:
        level, branch = await asyncio.gather(self._access_level(user), self._branch(target))
        if level < DEVELOPER or branch is None:
            return False
        # Whoever may push to a branch may also merge into it.
        if not branch.protected or branch.developers_can_merge or branch.developers_can_push:
            return True
        try:
            rules = await self._api.pages(ProtectedBranch, "protected_branches")
        except Refused:
            # The rules are shown to Maintainers only, so this is GitLab's default.
            return level >= MAINTAINER
        matching = [rule for rule in rules if fnmatchcase(target, rule.name)]
        grants = [
            grant for rule in matching for grant in (*rule.merge_access_levels, *rule.push_access_levels)
        ]
        return any(await asyncio.gather(*(self._admits(grant, user, level) for grant in grants)))

    async def _admits(self, grant: Grant, user: User, level: int) -> bool:
        """A grant to a person, group or key carries a level too, which then means nothing."""
        if grant.group_id:
            return await self._access_level(user, f"/groups/{grant.group_id}/") >= DEVELOPER
        if grant.user_id or grant.deploy_key_id:
            return grant.user_id == user.id
        return 0 < (grant.access_level or 0) <= level

    async def remote(self) -> Remote:
        path = (await self._api.facts()).path_with_namespace
        return Remote(f"{self._shared.host.web}/{path}.git", "oauth2", self._shared.token)

    def url_of(self, number: int, *, issue: bool = False) -> str:
        return f"{self._shared.host.web}/{self.repo.path}/-/{topic_path(number, issue)}"

    async def default_branch(self) -> str:
        facts = await self._api.facts()
        if facts.default_branch or facts.empty_repo:
            return facts.default_branch or "main"
        raise NeedsPerson(
            f"{self.repo.path} has no default branch that we can see. Push one, or raise our role."
        )

    async def branch(self, name: str) -> Branch | None:
        found = await self._branch(name)
        return Branch(name, found.commit.id, found.protected) if found else None

    async def _branch(self, name: str) -> BranchPayload | None:
        return await self._api.find(BranchPayload, f"repository/branches/{segment(name)}", "branch not found")

    async def read_file(self, path: str) -> bytes | None:
        request = Request("GET", f"repository/files/{segment(path)}/raw", {"ref": "HEAD"}, form="bytes")
        # An empty project has no commit to look in.
        answer = await self._api.look(request, "file not found", "commit not found")
        return bytes(answer.data) if answer else None

    async def folder(self, path: str) -> list[FolderEntry]:
        try:
            entries = await self._api.pages(TreeEntry, "repository/tree", {"path": path.strip("/")})
        except NotFound as error:
            # Before 17.7 a missing folder was an empty list.
            if "project not found" in str(error).lower():
                raise
            return []
        files = [FolderEntry(entry.path, entry.id) for entry in entries if entry.mode.startswith("100")]
        return sorted(files, key=lambda file: file.path)

    async def requires_signed_commits(self, change_target: str) -> bool:
        return await self._shared.flags.get(("signed", self.repo.id), self._read_push_rule, FACTS_SECONDS)

    async def _read_push_rule(self) -> bool:
        answer = await self._api.call(Request("GET", "push_rule"), tolerate=(403, 404))
        if answer.status == 403:
            # REST shows push rules to Maintainers only.
            data = await self._api.graphql(PUSH_RULES, path=(await self._api.facts()).path_with_namespace)
            return bool(((data["project"] or {}).get("pushRules") or {}).get("rejectUnsignedCommits"))
        # Push rules are a paid feature, and a project need not have any.
        return bool(answer.data and self._api.shaped(PushRule, answer.data).reject_unsigned_commits)

    async def commit_signed(self, branch: str, parent: str, message: str, edits: Sequence[FileEdit]) -> str:
        """GitLab has no condition on the branch's head, so it is checked first, and each file on its own."""
        await self._expect(branch, parent)
        actions = [action for edit in edits for action in _actions(edit, parent)]
        commit = {"branch": branch, "commit_message": message, "actions": actions, "stats": False}
        try:
            return (await self._api.write(Commit, "POST", "repository/commits", commit)).id
        except Refused:
            await self._expect(branch, parent)
            raise

    async def _expect(self, branch: str, head: str) -> None:
        now = await self.branch(branch)
        if now is None or now.head != head:
            raise Superseded(f"The branch is no longer at {head[:8]}.")
