"""Verifying webhooks and reducing them to events: pure functions, with no forge client behind them."""
