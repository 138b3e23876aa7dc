"""A job's only way out: a proxy to the operator's package indexes, and during set-up to public hosts."""
