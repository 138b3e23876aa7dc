import pytest

from tests.local.harness import desk, folder_desk  # noqa: F401
from tests.local.sample import installed


@pytest.fixture(autouse=True)
def sample_workflows():
    with installed():
        yield
