"""Coding agents behind one interface. `Agents` gives the one configured for a role."""

from pipeline_worker.agents.roster import Agents

__all__ = ["Agents"]
