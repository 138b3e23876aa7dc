from tests.local.harness import desk, folder_desk  # noqa: F401
