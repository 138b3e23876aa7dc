"""GitLab's answers, and their meaning in our words."""

from datetime import datetime

from pipeline_worker.forge.api import Payload
from pipeline_worker.forge.webhooks.gitlab import BOT_LOGIN
from pipeline_worker.model import Change, Issue, User

STILL_CHECKING = {
    "unchecked",
    "checking",
    "preparing",
    "cannot_be_merged_recheck",
    "cannot_be_merged_rechecking",
}


class Account(Payload):
    id: int
    username: str
    name: str = ""
    bot: bool = False
    email: str | None = None
    commit_email: str | None = None


def user_of(account: Account | None) -> User:
    if account is None:
        return User(0, "ghost")
    return User(account.id, account.username, account.bot or bool(BOT_LOGIN.match(account.username)))


class Project(Payload):
    id: int
    path_with_namespace: str
    default_branch: str | None = None
    empty_repo: bool = False
    merge_trains_enabled: bool | None = None


class Commit(Payload):
    id: str
    parent_ids: tuple[str, ...] = ()
    author_name: str = ""
    author_email: str = ""
    committer_name: str = ""
    committer_email: str = ""


class Pipeline(Payload):
    id: int
    project_id: int
    sha: str
    status: str
    web_url: str
    ref: str = ""
    source: str | None = None
    yaml_errors: str | None = None


class DiffRefs(Payload):
    base_sha: str | None = None
    start_sha: str | None = None
    head_sha: str | None = None


class IssuePayload(Payload):
    iid: int
    title: str
    web_url: str
    state: str
    confidential: bool
    description: str | None = None
    author: Account | None = None
    labels: tuple[str, ...] = ()

    def issue(self) -> Issue:
        return Issue(
            number=self.iid,
            title=self.title,
            description=self.description or "",
            url=self.web_url,
            author=user_of(self.author),
            state="closed" if self.state == "closed" else "open",
            labels=self.labels,
        )


class MergeRequest(Payload):
    iid: int
    title: str
    web_url: str
    state: str
    source_branch: str
    target_branch: str
    target_project_id: int
    source_project_id: int | None = None
    description: str | None = None
    author: Account | None = None
    draft: bool = False
    sha: str | None = None
    labels: tuple[str, ...] = ()
    has_conflicts: bool | None = None
    merge_status: str = ""
    detailed_merge_status: str = ""
    merge_when_pipeline_succeeds: bool = False
    diff_refs: DiffRefs | None = None
    head_pipeline: Pipeline | None = None

    @property
    def checking(self) -> bool:
        return bool({self.merge_status, self.detailed_merge_status} & STILL_CHECKING)

    def change(self) -> Change:
        return Change(
            number=self.iid,
            title=self.title,
            description=self.description or "",
            url=self.web_url,
            author=user_of(self.author),
            # `locked` is the moment of merging, which can still fail.
            state="merged" if self.state == "merged" else "closed" if self.state == "closed" else "open",
            draft=self.draft,
            head=self.sha or "",
            branch=self.source_branch,
            source=self.source_project_id,
            fork=self.source_project_id != self.target_project_id,
            target=self.target_branch,
            labels=self.labels,
            conflicts=None if self.checking else self.has_conflicts,
        )


class Position(Payload):
    head_sha: str | None = None
    old_path: str | None = None
    new_path: str | None = None
    old_line: int | None = None
    new_line: int | None = None


class Note(Payload):
    id: int
    body: str
    created_at: datetime
    updated_at: datetime
    author: Account | None = None
    system: bool = False
    internal: bool | None = None
    confidential: bool | None = None
    resolvable: bool = False
    resolved: bool | None = None
    resolved_by: Account | None = None
    position: Position | None = None


class Discussion(Payload):
    id: str
    notes: list[Note]
