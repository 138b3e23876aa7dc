"""GitHub, on gidgethub and aiohttp."""
