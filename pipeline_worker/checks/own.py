"""A person's own build, lint and test commands, laid over a project's checks."""

import re
from collections.abc import Sequence

from pipeline_worker.checks.check import Check
from pipeline_worker.settings.local import LocalSettings

STAGES = ("build", "lint", "test", "")
_LINTS = re.compile(r"lint|ruff|format|fmt|prettier")


def with_own_commands(checks: Sequence[Check], local: LocalSettings) -> list[Check]:
    """In the order build, lint, test, and then whatever else the project names."""
    own = {"build": local.build, "lint": local.lint, "test": local.test}
    kept = [check for check in checks if own.get(stage_of(check)) is None]
    kept += [Check(stage, command) for stage, command in own.items() if command and command.strip()]
    wanted = STAGES if local.run_lint_and_test else STAGES[:1]
    return [check for stage in wanted for check in kept if stage_of(check) == stage]


def stage_of(check: Check) -> str:
    name = check.name.casefold()
    return name if name in STAGES else "lint" * bool(_LINTS.search(name))
