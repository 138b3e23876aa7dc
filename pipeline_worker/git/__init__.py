"""Git for the worker: a cache for each repository, and a trusted clone for each job."""

from pipeline_worker.git.cache import GitCache
from pipeline_worker.git.clone import Clone, LogEntry, Merged
from pipeline_worker.git.diff import FileDiff

__all__ = ["Clone", "FileDiff", "GitCache", "LogEntry", "Merged"]
