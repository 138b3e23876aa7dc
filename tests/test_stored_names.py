"""Outputs, notes and facts are stored under the names of their classes."""

import importlib
import pkgutil
from collections import defaultdict

import workers
from pipeline_worker.model import Value


def descendants(kind):
    return {one for child in kind.__subclasses__() for one in (child, *descendants(child))}


def test_no_two_kinds_of_value_that_a_job_can_store_share_a_name():
    for module in pkgutil.walk_packages(workers.__path__, "workers."):
        importlib.import_module(module.name)
    shared = ("workers.", "pipeline_worker.standing", "pipeline_worker.stages", "pipeline_worker.memory")
    modules = defaultdict(set)
    for kind in descendants(Value):
        if kind.__module__.startswith(shared):
            modules[kind.__name__].add(kind.__module__)

    assert {name: found for name, found in modules.items() if len(found) > 1} == {}
