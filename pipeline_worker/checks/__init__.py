"""A project's own checks: finding them, running them, and telling which one a CI job ran."""

from pipeline_worker.checks.check import Check, CheckResult
from pipeline_worker.checks.detect import detect_checks
from pipeline_worker.checks.match import checks_behind
from pipeline_worker.checks.run import run_autofix, run_check

__all__ = ["Check", "CheckResult", "checks_behind", "detect_checks", "run_autofix", "run_check"]
