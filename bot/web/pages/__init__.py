"""The pages. Their templates escape everything, and they need no build step and no outside asset."""
