"""Lays the user's `local` settings over those that the service's workflows read."""

from typing import Any

from pipeline_worker.settings import Settings
from pipeline_worker.settings.merging import merged, nested
from pipeline_worker.settings.repository import RepoConfig

EVERY_REPOSITORY = "**"
REPOSITORY_KEYS = {
    "merge_method": ("merge_method",),
    "review_min_severity": ("review", "severity"),
    "review_max_comments": ("review", "max_comments"),
    "review_chunk_chars": ("review", "turn_chars"),
}


def with_preferences(settings: Settings) -> Settings:
    """A repository's own file still wins. Safe to repeat."""
    local, limits = settings.local, settings.limits
    # Who asks for a review and who approves are one person here, so there is no independence to ask for.
    layer: dict[str, Any] = {"review": {"approve": "always"}}
    for name in REPOSITORY_KEYS.keys() & local.model_fields_set:
        layer = merged(layer, nested(REPOSITORY_KEYS[name], getattr(local, name)))
    if earlier := settings.repositories.defaults.get(EVERY_REPOSITORY):
        layer = merged(layer, earlier.model_dump(exclude_unset=True))
    defaults = {EVERY_REPOSITORY: RepoConfig(), **settings.repositories.defaults}
    defaults[EVERY_REPOSITORY] = RepoConfig.model_validate(layer)
    if "max_fix_attempts" in local.model_fields_set:
        limits = limits.model_copy(update={"attempts": local.max_fix_attempts})
    repositories = settings.repositories.model_copy(update={"defaults": defaults})
    return settings.model_copy(update={"limits": limits, "repositories": repositories})
