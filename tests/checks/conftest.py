from tests.git.origin import cache, clone, origin
from tests.sandbox.conftest import changes, check_out

__all__ = ["cache", "changes", "check_out", "clone", "origin"]
