"""Addresses of a forge's pages, for readers who have no credential to ask it with."""

from urllib.parse import quote

from pipeline_worker.model import Repo
from pipeline_worker.settings import Settings


def repository_url(settings: Settings, repo: Repo) -> str:
    if repo.forge == "gitlab":
        return f"{settings.gitlab.url.removesuffix('/api/v4')}/{quote(repo.path)}"
    from pipeline_worker.forge.github.host import Addresses

    return f"{Addresses.of(settings.github.url).web}/{quote(repo.path)}"


def thread_link(settings: Settings, repo: Repo, number: int, *, issue: bool = False) -> tuple[str, str]:
    """What the forge calls a change or an issue, such as `!7`, and its page."""
    sigil, folder = {
        ("github", False): ("#", "pull"),
        ("github", True): ("#", "issues"),
        ("gitlab", False): ("!", "-/merge_requests"),
        ("gitlab", True): ("#", "-/issues"),
    }[repo.forge, issue]
    return f"{sigil}{number}", f"{repository_url(settings, repo)}/{folder}/{number}"
