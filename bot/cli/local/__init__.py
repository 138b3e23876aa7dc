"""What the commands that run workflows share: flags, progress, gates, exit codes."""
