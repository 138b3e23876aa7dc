"""The names under which workers tally what the insights show."""

from pipeline_worker.model import Repo

FIX_WORKFLOW = "fix-ci"
FIXED = "fixed"
UNFIXED = "unfixed"
GREEN_SECONDS = "green-seconds"
FINDINGS_RAISED = "findings-raised"
FINDINGS_FIXED = "findings-fixed"
FLAKE = "flake"
MAX_JOB_NAME = 200


def flake_of(repo: Repo, job: str) -> str:
    """It names the repository, so that sums over several keep their jobs apart."""
    return f"{FLAKE} {repo.key} {job[:MAX_JOB_NAME]}"
