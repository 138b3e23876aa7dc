from tests.access.conftest import bare, site
from tests.pages.browser import browser

__all__ = ["bare", "browser", "site"]
