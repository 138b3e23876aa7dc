"""The simulated GitLab."""
