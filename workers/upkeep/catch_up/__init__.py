"""Recovering the webhooks that never arrived. Neither forge sends one again by itself."""
