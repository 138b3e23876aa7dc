"""The bundled features, and their workflows."""

from functools import cache
from importlib.resources import files

from pipeline_worker.engine.load import load_workflow
from workers.branches.feature import BRANCHES
from workers.ci.feature import CI
from workers.conversation.feature import CONVERSATION
from workers.custom.feature import CUSTOM
from workers.feature import Feature
from workers.issues.feature import ISSUES
from workers.review.feature import REVIEW
from workers.ship.feature import SHIP
from workers.stages.feature import STAGES
from workers.steps.feature import STEPS
from workers.tasks.feature import TASKS

FEATURES = (
    Feature("workers.routing", []),
    STEPS,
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


class Catalogue:
    def __init__(self) -> None:
        self.actions = {action.name: action for feature in FEATURES for action in feature.actions}
        self.verbs = {name: verb for feature in FEATURES for name, verb in feature.verbs.items()}
        self.triggers = [feature.trigger for feature in FEATURES if feature.trigger]
        self.issue_triggers = [feature.issue_trigger for feature in FEATURES if feature.issue_trigger]
        self.admissions = [feature.admit for feature in FEATURES if feature.admit]
        self.after_stop = [feature.after_stop for feature in FEATURES if feature.after_stop]
        sources = {
            file.name.removesuffix(".yml"): file.read_bytes()
            for feature in FEATURES
            for file in files(feature.package).iterdir()
            if file.name.endswith(".yml")
        }
        self.workflows = {name: load_workflow(name, sources, self.actions) for name in sources}


@cache
def bundled() -> Catalogue:
    return Catalogue()
