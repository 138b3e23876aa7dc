"""The guard: does a patch make CI pass by weakening it? The rules are the data files in `rules/`."""

from pipeline_worker.guard.inspection import inspect_patch
from pipeline_worker.guard.protected import protected_paths
from pipeline_worker.guard.verdict import Finding, Verdict

__all__ = ["Finding", "Verdict", "inspect_patch", "protected_paths"]
