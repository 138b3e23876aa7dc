"""Throwaway checkouts, and the confinement of everything that runs in them."""

from pipeline_worker.sandbox.checkout import Checkout
from pipeline_worker.sandbox.sandbox import Sandbox
from pipeline_worker.sandbox.setup import SetupResult

__all__ = ["Checkout", "Sandbox", "SetupResult"]
