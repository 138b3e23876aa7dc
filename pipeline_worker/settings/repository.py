"""A repository's own settings: `.pipeline-worker.yml` on its default branch."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline_worker.settings.agents import AgentSettings, Role
from pipeline_worker.settings.forges import Token
from pipeline_worker.settings.issues import IssueSettings
from pipeline_worker.settings.patterns import FilePattern, RepositoryPattern
from pipeline_worker.settings.review import PathSettings, ReviewSettings
from pipeline_worker.settings.section import AnyCase, Section

CONFIG_FILE = ".pipeline-worker.yml"


class CiSettings(Section):
    fix: Annotated[Literal["push", "suggest", "off"], AnyCase] = Field(
        "push", description="For red CI on a change: push a fix, show a patch for `apply`, or do nothing."
    )
    default_branch: Annotated[Literal["propose", "off"], AnyCase] = Field(
        "propose", description="For red CI on the default branch: open one change that fixes it, or not."
    )
    attempts: int | None = Field(None, ge=1, description="Fix attempts, up to the operator's limit.")
    rerun: bool = Field(True, description="Rerun flaky and infrastructure failures, once a commit.")
    ignore: list[str] = Field([], description="Names of jobs to leave alone; `*` is a wildcard.")
    wait_minutes: float = Field(120, gt=0, le=1440, description="How long to wait for a pipeline.")


class CheckSettings(Section):
    name: str = Field(description="Best named like the CI job that runs it.")
    run: str = Field(description="A shell command, run in the sandbox at the repository's root.")
    autofix: str = Field(
        "", description="A command that mends what it finds; `{files}` is the change's files."
    )
    paths: list[FilePattern] = Field(
        [], description="Run it only for changes that touch these gitignore patterns."
    )


class CommitSettings(Section):
    message: str = Field("fix: {summary}", description="`{summary}` is one line that says what changed.")
    trailers: list[str] = Field([], description="Lines such as `Changelog: fixed`.")
    sign_off: bool = Field(False, description="Add `Signed-off-by` with the bot's identity.")
    signed: Annotated[Literal["auto", "always", "never"], AnyCase] = Field(
        "auto", description="Have the forge make and sign commits: where it requires that, always, or never."
    )


class BudgetSettings(Section):
    run: float | None = Field(None, gt=0, description="Dollars for one run, up to the operator's limit.")
    day: float | None = Field(None, gt=0, description="Dollars for one day, up to the operator's limit.")


class RepoConfig(Section):
    """Settings for pipeline-worker in one repository. They are read from the default branch."""

    ci: CiSettings = CiSettings()
    checks: list[CheckSettings] | None = Field(None, description="Run before a push. Detected if left out.")
    setup: str | None = Field(None, description="Installs dependencies. Detected if left out.")
    review: ReviewSettings = ReviewSettings()
    issues: IssueSettings = IssueSettings()
    paths: list[PathSettings] = Field([], description="Settings for parts of the repository; later ones win.")
    protected: list[FilePattern] = Field(
        [], description="More gitignore patterns that only a person may let change."
    )
    trusted_bots: list[str] = Field([], description="Logins of bots whose comments `fix` may act on.")
    commit: CommitSettings = CommitSettings()
    merge_method: Annotated[Literal["merge", "squash", "rebase"], AnyCase] = Field(
        "squash", description="For `merge`."
    )
    budget: BudgetSettings = BudgetSettings()
    long_jobs: int | None = Field(
        None, ge=1, description="Issues and other long work in hand at once, up to the operator's limit."
    )
    shadow: bool = Field(False, description="Do everything, write nothing, and record what would be written.")


class RepoAccess(Section):
    """What only the operator can set for a repository."""

    token: Token = Field(None, description="A forge token to use in place of the general one.")
    forge: Annotated[Literal["github", "gitlab"] | None, AnyCase] = Field(
        None,
        description="The forge that the token is for, where both are set up and its prefix does not say.",
    )
    agent: AgentSettings = AgentSettings()
    roles: dict[Role, AgentSettings] = Field(
        default={}, description="An agent or model for one kind of turn."
    )


class Repositories(Section):
    include: list[RepositoryPattern] = Field(
        [], description="Path patterns to serve. If empty: the App owner's, and the enrolled GitLab projects."
    )
    exclude: list[RepositoryPattern] = Field([], description="Path patterns never to serve.")
    defaults: dict[str, RepoConfig] = Field({}, description="Repository settings by pattern; later ones win.")
    access: dict[str, RepoAccess] = Field({}, description="Tokens and agents by pattern; later ones win.")
