"""A GitHub repository: who may do what, and what it holds."""

import asyncio
import base64
from collections.abc import Sequence
from urllib.parse import urlsplit

from pipeline_worker.errors import NotFound, Refused, Superseded
from pipeline_worker.forge.api import ENROLMENT_SECONDS, FACTS_SECONDS, Payload, Request, segment
from pipeline_worker.forge.github import queries
from pipeline_worker.forge.github.client import RepoApi
from pipeline_worker.forge.github.payloads import Account, Repository, user_of
from pipeline_worker.forge.protocol import Dialect
from pipeline_worker.model import Branch, FileEdit, FolderEntry, Identity, Remote, Repo, User


class Permission(Payload):
    permission: str
    role_name: str
    user: Account | None = None


class Commit(Payload):
    sha: str


class Restrictions(Payload):
    users: tuple[Account, ...] = ()


class Protection(Payload):
    restrictions: Restrictions | None = None


class BranchPayload(Payload):
    name: str
    commit: Commit
    protected: bool
    protection: Protection


class Entry(Payload):
    type: str
    path: str = ""
    sha: str = ""
    encoding: str = ""
    content: str = ""


class Rule(Payload):
    type: str


class GitHubRepository:
    def __init__(self, api: RepoApi) -> None:
        self._api = api
        self._shared = api.shared

    @property
    def repo(self) -> Repo:
        return self._api.repo

    @property
    def dialect(self) -> Dialect:
        app = self._shared.app
        unwritable = (".github/workflows/**",) if app and not app.may_write_workflows(self.repo) else ()
        return Dialect("GitHub", "pull request", "#", 60_000, "suggestion", unwritable)

    async def identity(self) -> Identity:
        if known := self._shared.identity.peek("us"):
            return known
        if app := self._shared.app:
            # Outside the shared request, which must not fail because one repository is out of reach.
            about, _ = await asyncio.gather(app.app(), self._api.token())
            path = "/users/" + segment(f"{about.slug or about.name}[bot]")
        else:
            path = "/user"
        return await self._shared.identity.get("us", lambda: self._read_identity(path))

    async def _read_identity(self, path: str) -> Identity:
        account = await self._api.get(Account, path)
        host = urlsplit(self._shared.host.addresses.web).hostname
        email = f"{account.id}+{account.login}@users.noreply.{host}"
        return Identity(user_of(account), account.name or account.login, email)

    async def is_enrolled(self) -> bool:
        return await self._shared.flags.confirm(
            ("enrolled", self.repo.id), self._read_enrolment, ENROLMENT_SECONDS
        )

    async def _read_enrolment(self) -> bool:
        if not self._shared.app:
            facts = await self._facts_if_visible()
            return facts is not None and facts.permissions.get("push", False)
        app, facts = await asyncio.gather(self._shared.app.app(), self._facts_if_visible())
        if facts is None or app.owner is None:
            return False
        # An enterprise has no login, and its Apps can be installed only inside it.
        return not app.owner.login or app.owner.id == facts.owner.id

    async def _facts_if_visible(self) -> Repository | None:
        try:
            return await self._api.facts()
        except NotFound:
            return None

    async def can_write(self, user: User) -> bool:
        return await self._writers_role(user) is not None

    async def _writers_role(self, user: User) -> str | None:
        found = await self._api.find(Permission, f"collaborators/{segment(user.login)}/permission")
        # A login that was given up can belong to somebody else now.
        if found and found.permission in ("admin", "write") and user_of(found.user).id == user.id:
            return found.role_name
        return None

    async def is_bot(self, user: User) -> bool:
        return user.bot

    async def may_merge(self, user: User, target: str) -> bool:
        role, branch, rules = await asyncio.gather(
            self._writers_role(user), self._branch(target), self._rules(target)
        )
        if role is None or branch is None:
            return False
        # Only those on a ruleset's bypass list may update such a branch, and that list is closed to us.
        if "update" in rules:
            return role == "admin"
        allowed = branch.protection.restrictions
        return not allowed or role in ("admin", "maintain") or user.id in [each.id for each in allowed.users]

    async def remote(self) -> Remote:
        url = f"{self._shared.host.addresses.web}/{(await self._api.facts()).full_name}.git"
        return Remote(url, "x-access-token", await self._api.token())

    def url_of(self, number: int, *, issue: bool = False) -> str:
        return f"{self._shared.host.addresses.web}/{self.repo.path}/{'issues' if issue else 'pull'}/{number}"

    async def default_branch(self) -> str:
        return (await self._api.facts()).default_branch

    async def branch(self, name: str) -> Branch | None:
        found = await self._branch(name)
        return Branch(name, found.commit.sha, found.protected) if found else None

    async def _branch(self, name: str) -> BranchPayload | None:
        found = await self._api.find(BranchPayload, f"branches/{segment(name)}", missing="branch not found")
        # A renamed branch redirects to its new name.
        return found if found and found.name == name else None

    async def read_file(self, path: str) -> bytes | None:
        # A missing file is the usual case, and believing its 404 takes the facts.
        content, _ = await asyncio.gather(self._file(path, {}), self._api.facts())
        return content

    async def _file(self, path: str, query: dict[str, str]) -> bytes | None:
        address = f"contents/{segment(path)}"
        answer = await self._api.look(Request("GET", address, query))
        if answer is None or isinstance(answer.data, list):
            return None
        entry = self._api.shaped(Entry, answer.data)
        if entry.type != "file":
            return None
        if entry.encoding == "base64":
            return base64.b64decode(entry.content)
        # Above 1 MB the content comes only raw.
        return bytes((await self._api.call(Request("GET", address, query, form="bytes"))).data)

    async def folder(self, path: str) -> list[FolderEntry]:
        answer = await self._api.look(Request("GET", f"contents/{segment(path.strip('/'))}"))
        entries = (
            self._api.shaped(list[Entry], answer.data) if answer and isinstance(answer.data, list) else []
        )
        files = [FolderEntry(entry.path, entry.sha) for entry in entries if entry.type == "file"]
        return sorted(files, key=lambda file: file.path)

    async def requires_signed_commits(self, change_target: str) -> bool:
        async def read() -> bool:
            rules, classic = await asyncio.gather(self._rules(change_target), self._rule_signs(change_target))
            return classic or "required_signatures" in rules

        return await self._shared.flags.get(("signed", self.repo.id, change_target), read, FACTS_SECONDS)

    async def _rules(self, branch: str) -> set[str]:
        try:
            rules = await self._api.pages(Rule, f"rules/branches/{segment(branch)}")
        except Refused as refusal:
            # Old servers, and private repositories on the free plan, have no rulesets.
            if isinstance(refusal, NotFound) or "upgrade to" in str(refusal).lower():
                return set()
            raise
        return {rule.type for rule in rules}

    async def _rule_signs(self, branch: str) -> bool:
        # REST shows classic branch protection to administrators only.
        ref = (await self._api.query(queries.SIGNATURE_RULE, ref=f"refs/heads/{branch}"))["ref"]
        return bool(ref and ref["refUpdateRule"] and ref["refUpdateRule"]["requiresSignatures"])

    async def commit_signed(self, branch: str, parent: str, message: str, edits: Sequence[FileEdit]) -> str:
        if programs := [edit.path for edit in edits if edit.new and edit.executable]:
            raise Refused(
                f"GitHub cannot sign a commit that adds an executable file. Commit {programs[0]} yourself."
            )
        headline, _, body = message.partition("\n")
        additions = [
            {"path": edit.path, "contents": base64.b64encode(edit.content).decode()}
            for edit in edits
            if edit.content is not None
        ]
        deletions = [{"path": edit.path} for edit in edits if edit.content is None]
        commit = {
            "branch": {"repositoryNameWithOwner": (await self._api.facts()).full_name, "branchName": branch},
            "expectedHeadOid": parent,
            "message": {"headline": headline, "body": body.strip("\n")},
            "fileChanges": {"additions": additions, "deletions": deletions},
        }
        try:
            made = await self._api.graphql(queries.CREATE_COMMIT, input=commit)
        except Refused:
            now = await self.branch(branch)
            if now is None or now.head != parent:
                raise Superseded(f"The branch is no longer at {parent[:8]}.") from None
            raise
        return str(made["createCommitOnBranch"]["commit"]["oid"])
