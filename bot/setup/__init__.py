"""The set-up page. It holds and saves every secret, so it exists only under `serve`."""
