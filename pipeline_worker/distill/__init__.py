"""Cut a failed job's log down to what explains the failure, and say what kind of failure it is."""

from pipeline_worker.distill.causes import same_cause
from pipeline_worker.distill.cleaning import clean
from pipeline_worker.distill.merging import merge
from pipeline_worker.distill.result import Distilled, Kind
from pipeline_worker.distill.single import distill

__all__ = ["Distilled", "Kind", "clean", "distill", "merge", "same_cause"]
