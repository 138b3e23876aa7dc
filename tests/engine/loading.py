"""Workflows from text, with no catalogue."""

from collections.abc import Mapping

from pipeline_worker.engine.load import Actions, compile_workflow, read_source
from pipeline_worker.engine.workflow import Workflow


def load_workflow(name: str, sources: Mapping[str, bytes], actions: Actions) -> Workflow:
    """`sources` holds this workflow's file, and those that it may include, by name."""
    read = {each: read_source(content, each) for each, content in sources.items()}
    return compile_workflow(read[name], read, lambda other, _: read[other], actions)
