from tests.local.harness import folder_desk  # noqa: F401
