"""One repository as a job sees it: whether we serve it, its settings, and its forge."""

from functools import partial, reduce

from pipeline_worker.errors import BadInput
from pipeline_worker.forge.audited import audited
from pipeline_worker.forge.protocol import Forge
from pipeline_worker.forge.shadow import shadow
from pipeline_worker.forge.writes import Writes
from pipeline_worker.model import Repo
from pipeline_worker.settings import Settings
from pipeline_worker.settings.merging import merged
from pipeline_worker.settings.patterns import matches
from pipeline_worker.settings.repository import CONFIG_FILE, RepoConfig
from pipeline_worker.store.lane import Subject
from pipeline_worker.yamlfile import load_yaml
from workers.polling.own_doing import noting_labels
from workers.services import Services


async def why_not_served(settings: Settings, forge: Forge) -> str:
    """Empty when the repository is served."""
    rules, path = settings.repositories, forge.repo.path
    if any(matches(path, pattern) for pattern in rules.exclude):
        return "the operator's `repositories.exclude` names it"
    if rules.include:
        included = any(matches(path, pattern) for pattern in rules.include)
        return "" if included else "the operator's `repositories.include` does not name it"
    if await forge.is_enrolled():
        return ""
    return "it is not the App owner's, or our account has no write access; `repositories.include` can add it"


class Repository:
    def __init__(self, services: Services, subject: Subject, file: bytes | None) -> None:
        """`file` is the content of its settings file, if it has one."""
        repo = subject.repo
        self.services, self.file = services, file
        self.problem = ""
        """What is wrong with that file."""
        self._config = defaults = _with_defaults(services.settings, repo, RepoConfig())
        try:
            if file is not None:
                self._config = _with_defaults(
                    services.settings, repo, load_yaml(RepoConfig, file, CONFIG_FILE)
                )
        except BadInput as error:
            self.problem = str(error)
        # A repository cannot switch off what the operator has switched on.
        self.shadow = services.settings.shadow or defaults.shadow or self._config.shadow
        self.forge = services.forges.open(repo)
        if self.shadow:
            self.forge = shadow(self.forge, partial(services.journal.add, "shadow", subject))
        else:
            self.forge = audited(self.forge, partial(services.audit.write, subject))
            self.forge = noting_labels(self.forge, services.records)

    @property
    def config(self) -> RepoConfig:
        """Raises `BadInput` while the file is wrong, so that nothing runs on a guess."""
        if self.problem:
            raise BadInput(self.problem)
        return self._config

    def writes(self, wary: bool) -> Writes:
        return Writes(self.forge, self.services.secrets, wary)


def _with_defaults(settings: Settings, repo: Repo, own: RepoConfig) -> RepoConfig:
    layers = [c for pattern, c in settings.repositories.defaults.items() if matches(repo.path, pattern)]
    if not layers:
        return own
    given = [layer.model_dump(exclude_unset=True) for layer in (*layers, own)]
    return RepoConfig.model_validate(reduce(merged, given))
