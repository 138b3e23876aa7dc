"""The events that webhooks would have brought, worked out from the forges' lists."""
