"""The operator's bounds. A repository can lower those that it has a setting for, and raise none."""

from pydantic import Field

from pipeline_worker.settings.section import Section


class Limits(Section):
    run: float = Field(5, gt=0, description="Dollars for one run; `continue` grants it again.")
    run_cap: float = Field(20, gt=0, description="Dollars that `continue` can raise one run to.")
    repository: float = Field(50, gt=0, description="Dollars for one repository in a day (UTC).")
    overall: float = Field(200, gt=0, description="Dollars for everything in a day (UTC).")
    tokens_per_dollar: int = Field(400_000, gt=0, description="The rate for models with no known price.")
    attempts: int = Field(3, ge=1, le=20, description="Fix attempts until a person renews them.")
    turn_minutes: float = Field(15, gt=0, description="Time for one turn of an agent.")
    long_run: float = Field(25, gt=0, description="`run`, for issues, stages, task lists and users' files.")
    long_run_cap: float = Field(100, gt=0, description="`run_cap`, for the same.")
    long_turn_minutes: float = Field(30, gt=0, description="`turn_minutes`, for the same.")
    check_minutes: float = Field(10, gt=0, description="Time for one check.")


class WorkerSettings(Section):
    jobs: int = Field(8, ge=1, description="Branches that one worker works on at once.")
    jobs_per_repository: int = Field(4, ge=1, description="The same for one repository, over all workers.")
    long_jobs: int = Field(6, ge=1, description="Issues and other long work in hand at once, in all.")
    long_jobs_per_repository: int = Field(3, ge=1, description="The same for one repository.")
    lease_seconds: float = Field(15, ge=1, description="How long a silent worker keeps a branch.")
    finish_seconds: float = Field(5, ge=0, description="How long the steps in hand may go on after SIGTERM.")


class Retention(Section):
    run_days: float = Field(30, gt=0, description="How long an ended run is kept.")
    runs: int = Field(100_000, ge=1, description="How many ended runs are kept; the oldest go first.")
