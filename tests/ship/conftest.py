from tests.local.harness import desk  # noqa: F401
