"""The bundled features, and their workflows."""

from functools import cache
from importlib.resources import files

from pipeline_worker.engine.load import load_workflow
from workers.branches.feature import BRANCHES
from workers.ci.feature import CI
from workers.conversation.feature import CONVERSATION
from workers.feature import Feature
from workers.review.feature import REVIEW
from workers.steps.feature import STEPS

FEATURES = (Feature("workers.routing", []), STEPS, CI, REVIEW, CONVERSATION, BRANCHES)


class Catalogue:
    def __init__(self) -> None:
        self.actions = {action.name: action for feature in FEATURES for action in feature.actions}
        self.verbs = {name: verb for feature in FEATURES for name, verb in feature.verbs.items()}
        self.triggers = [feature.trigger for feature in FEATURES if feature.trigger]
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
