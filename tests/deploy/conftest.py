from tests.agents.conftest import bench, data_dir, model
from tests.deploy.chart import helm, render
from tests.deploy.company import company
from tests.sandbox.conftest import cache, check_out, clone, origin, start_index

__all__ = [
    "bench",
    "cache",
    "check_out",
    "clone",
    "company",
    "data_dir",
    "helm",
    "model",
    "origin",
    "render",
    "start_index",
]
