"""A scripted stand-in for a model server."""

from pipeline_worker.simulator.model.server import ScriptedModel, SeenTurn, scripted_model

__all__ = ["ScriptedModel", "SeenTurn", "scripted_model"]
