"""A real repository to fetch from, and fixtures that the git, sandbox and checks tests share."""

import os
import subprocess

import pytest

from pipeline_worker.git import GitCache
from pipeline_worker.model import Identity, Remote, User

BOT = Identity(User(1, "bot", bot=True), "The bot", "bot@example.com")


class Link(str):
    """As a file's content: a symlink to this."""


class Script(str):
    """As a file's content: an executable file."""


class Submodule(str):
    """As a file's content: a submodule at this commit."""


class Origin:
    def __init__(self, folder):
        self.folder = folder
        self.url = str(folder)
        self.password = "dummy-forge-token"
        self.asked = 0
        self._clock = 1_700_000_000
        subprocess.run(["git", "init", "--quiet", "--bare", "--template=", folder], check=True)

    def git(self, *args, stdin=b""):
        done = subprocess.run(["git", "-C", self.folder, *args], input=stdin, capture_output=True, check=True)
        return done.stdout.decode(errors="replace").strip()

    def commit(self, files, parent=None, branch="main", times=1):
        """Commit on top of `parent`, or make a root. None as content deletes a file."""
        stream = b""
        for turn in range(times):
            self._clock += 1
            stream += b"commit refs/heads/%s\n" % branch.encode()
            stream += b"committer author <author@example.com> %d +0000\ndata 6\nChange\n" % self._clock
            if parent and turn == 0:
                stream += b"from %s\n" % parent.encode()
            stream += b"".join(_change(path, content) for path, content in files.items())
        self.git("fast-import", "--quiet", "--force", stdin=stream)
        return self.head(branch)

    def head(self, branch):
        return self.git("rev-parse", f"refs/heads/{branch}")

    async def remote(self):
        self.asked += 1
        return Remote(self.url, "bot", self.password)


def _change(path, content):
    name = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    if content is None:
        return b"D %s\n" % name
    if isinstance(content, Submodule):
        return b"M 160000 %s %s\n" % (content.encode(), name)
    mode = {Link: b"120000", Script: b"100755"}.get(type(content), b"100644")
    data = content if isinstance(content, bytes) else content.encode()
    return b"M %s inline %s\ndata %d\n%s\n" % (mode, name, len(data), data)


@pytest.fixture
def origin(tmp_path, need):
    need("git")
    return Origin(tmp_path / "origin.git")


@pytest.fixture
async def cache(tmp_path):
    cache = GitCache(tmp_path / "data" / "git")
    yield cache
    await cache.close()


@pytest.fixture
async def clone(cache, origin):
    async with cache.open("github:1", origin.remote) as clone:
        yield clone
