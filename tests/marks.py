"""For a story that is about one forge, or in which the forge plays no part."""

import pytest

on_github = pytest.mark.parametrize("world", ["github"], indirect=True)
on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
