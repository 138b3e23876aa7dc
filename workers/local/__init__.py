"""Runs any workflow for one person at a terminal, on the engine that the service uses."""
