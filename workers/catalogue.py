"""The bundled features, and their workflows."""

from collections import UserDict
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from importlib.resources import files
from typing import TypeVar

from pipeline_worker.engine.load import compile_workflow, read_source
from pipeline_worker.engine.workflow import Workflow
from workers.branches.feature import BRANCHES
from workers.ci.feature import CI
from workers.conversation.feature import CONVERSATION
from workers.custom.feature import CUSTOM
from workers.custom.values import REPORT
from workers.feature import Feature
from workers.issues.feature import ISSUES
from workers.polling.feature import POLLING
from workers.review.feature import REVIEW
from workers.ship.feature import SHIP
from workers.stages.feature import STAGES
from workers.steps.feature import STEPS
from workers.tasks.feature import TASKS

T = TypeVar("T")

FEATURES = (
    Feature("workers.routing", []),
    STEPS,
    POLLING,
    CI,
    REVIEW,
    CONVERSATION,
    BRANCHES,
    CUSTOM,
    TASKS,
    STAGES,
    ISSUES,
    SHIP,
)
PRIVATE = (SHIP,)
"""They act as the person at the command line, whom no guard binds, so users' files cannot reach them."""


class _OnDemand(UserDict[str, T]):
    """Each value is made when it is first wanted, as a command needs few of the bundled workflows or none."""

    def __init__(self, names: Iterable[str], make: Callable[[str], T]) -> None:
        super().__init__()
        self.data, self._make = dict.fromkeys(names), make  # type: ignore[assignment]

    def __getitem__(self, name: str) -> T:
        if self.data[name] is None:
            self.data[name] = self._make(name)
        return self.data[name]


class Catalogue:
    def __init__(self) -> None:
        self.actions = {action.name: action for feature in FEATURES for action in feature.actions}
        self.verbs = {name: verb for feature in FEATURES for name, verb in feature.verbs.items()}
        self.triggers = [feature.trigger for feature in FEATURES if feature.trigger]
        self.issue_triggers = [feature.issue_trigger for feature in FEATURES if feature.issue_trigger]
        self.admissions = [feature.admit for feature in FEATURES if feature.admit]
        self.after_stop = [feature.after_stop for feature in FEATURES if feature.after_stop]
        self.texts = {name: text for feature in FEATURES for name, text in _texts(feature).items()}
        self.sources = _OnDemand(self.texts, lambda name: read_source(self.texts[name], name))
        self.parts = _OnDemand(self.texts, self._parts)
        """Each workflow's own name, and those of all that it includes."""
        self.workflows = _OnDemand(self.texts, self._compile)
        private = {action.name for feature in PRIVATE for action in feature.actions}
        self.public_actions = {name: one for name, one in self.actions.items() if name not in private}
        self.public = self.sources.keys() - {name for feature in PRIVATE for name in _texts(feature)}
        """The workflows that a user's file can include."""

    @cached_property
    def reports(self) -> set[str]:
        return {REPORT, *(self.sources[name].file.report for name in self.public)} - {""}

    def is_replaceable(self, name: str) -> bool:
        """The others give answers and take back approvals and merges, which the promises rest on."""
        return any(name in self.parts[one] and self.sources[one].file.report for one in self.public)

    def _compile(self, name: str) -> Workflow:
        return compile_workflow(
            self.sources[name], self.texts, lambda other, _: self.sources[other], self.actions
        )

    def _parts(self, name: str) -> set[str]:
        steps = list(self.sources[name].file.steps)
        for step in steps:
            steps += step.steps
        return {name}.union(*(self.parts[step.include] for step in steps if step.include))


def _texts(feature: Feature) -> dict[str, bytes]:
    found = (file for file in files(feature.package).iterdir() if file.name.endswith(".yml"))
    return {file.name.removesuffix(".yml"): file.read_bytes() for file in found}


@cache
def bundled() -> Catalogue:
    return Catalogue()
