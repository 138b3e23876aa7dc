"""GitHub's JSON for accounts, repositories and commits. Webhooks and the REST API share it."""

from datetime import datetime

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.github.access import API, APP_ID, CLIENT_ID
from pipeline_worker.simulator.gitstore import Commit
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json
from pipeline_worker.simulator.site import SimulatedForge

ACTIONS_APP = (15368, "github-actions")
OUTSIDE_APP = (77001, "outside-ci")
USER_LINKS = "events followers following gists organizations received_events repos starred subscriptions"
REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events "
    "issues keys labels languages merges milestones notifications pulls releases stargazers statuses "
    "subscribers subscription tags teams trees"
)


def stamp(time: datetime | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ") if time else None


def api_url(repo: Repository) -> str:
    return f"{repo.forge.url}{API}/repos/{repo.path}"


def links(base: str, names: str) -> Json:
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


def user(forge: SimulatedForge, account: Account, kind: str = "") -> Json:
    url = f"{forge.url}{API}/users/{account.login.replace('[bot]', '%5Bbot%5D')}"
    return {
        "login": account.login,
        "id": account.id,
        "node_id": f"{'BOT' if account.bot else 'U'}_{account.id}",
        "type": kind or ("Bot" if account.bot else "User"),
        "site_admin": False,
        "avatar_url": f"{forge.url}/avatars/u/{account.id}",
        "gravatar_id": "",
        "url": url,
        "html_url": f"{forge.url}/{account.login.removesuffix('[bot]')}",
        **links(url, USER_LINKS),
    }


def profile(forge: SimulatedForge, account: Account) -> Json:
    return {
        **user(forge, account),
        "user_view_type": "public",
        **dict.fromkeys(("name", "bio", "blog", "company", "email", "hireable", "location")),
        **dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0),
        **dict.fromkeys(("created_at", "updated_at"), "2020-01-01T00:00:00Z"),
    }


def namespace(forge: SimulatedForge, login: str) -> Json:
    is_person = any(repo.parent and repo.namespace == login for repo in forge.repositories)
    return user(forge, forge.add_user(login), "User" if is_person else "Organization")


def app(forge: SimulatedForge, identity: tuple[int, str] | None = None) -> Json:
    """Ours, unless another's id and slug are given."""
    number, slug = identity or (APP_ID, forge.options.bot_login)
    return {
        "id": number,
        "client_id": f"Iv1.{number}" if identity else CLIENT_ID,
        "node_id": f"A_{number}",
        "slug": slug,
        "name": slug,
        "description": "",
        "owner": namespace(forge, "github" if identity else forge.options.owner),
        "external_url": forge.url,
        "html_url": f"{forge.url}/github-apps/{slug}",
        "permissions": {},
        "events": [],
        **dict.fromkeys(("created_at", "updated_at"), "2020-01-01T00:00:00Z"),
    }


def short_repository(repo: Repository) -> Json:
    return {
        "id": repo.id,
        "node_id": f"R_{repo.id}",
        "name": repo.name,
        "full_name": repo.path,
        "private": repo.private,
        "owner": namespace(repo.forge, repo.namespace),
        "html_url": repo.url,
        "description": None,
        "fork": repo.parent is not None,
        "url": api_url(repo),
        **links(api_url(repo), REPOSITORY_LINKS),
    }


def repository(repo: Repository) -> Json:
    counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count"
    return {
        **short_repository(repo),
        "default_branch": repo.default_branch,
        "clone_url": f"{repo.url}.git",
        "git_url": f"git://127.0.0.1/{repo.path}.git",
        "ssh_url": f"git@127.0.0.1:{repo.path}.git",
        "svn_url": repo.url,
        "visibility": "private" if repo.private else "public",
        "topics": [],
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), stamp(repo.created_at)),
        **dict.fromkeys(("homepage", "language", "mirror_url", "license")),
        **dict.fromkeys(("has_issues", "has_downloads", "has_projects", "has_wiki"), True),
        **dict.fromkeys(("has_pages", "has_discussions", "archived", "disabled"), False),
        **dict.fromkeys(counts.split(), 0),
    }


def simple_commit(commit: Commit) -> Json:
    return {
        "id": commit.sha,
        "tree_id": commit.tree,
        "message": commit.message.rstrip("\n"),
        "timestamp": stamp(commit.time),
        "author": {"name": commit.author, "email": commit.email},
        "committer": {"name": commit.committer, "email": commit.committer_email},
    }


def commit(repo: Repository, found: Commit) -> Json:
    forge, base, date = repo.forge, api_url(repo), stamp(found.time)
    author, committer = (forge.find_user(email=email) for email in (found.email, found.committer_email))
    signed = found.sha in forge.signed
    return {
        "sha": found.sha,
        "node_id": f"C_{found.sha}",
        "url": f"{base}/commits/{found.sha}",
        "html_url": f"{repo.url}/commit/{found.sha}",
        "comments_url": f"{base}/commits/{found.sha}/comments",
        "author": user(forge, author) if author else None,
        "committer": user(forge, committer) if committer else None,
        "parents": [
            {"sha": sha, "url": f"{base}/commits/{sha}", "html_url": f"{repo.url}/commit/{sha}"}
            for sha in found.parents
        ],
        "commit": {
            "author": {"name": found.author, "email": found.email, "date": date},
            "committer": {"name": found.committer, "email": found.committer_email, "date": date},
            "message": found.message.rstrip("\n"),
            "tree": {"sha": found.tree, "url": f"{base}/git/trees/{found.tree}"},
            "url": f"{base}/git/commits/{found.sha}",
            "comment_count": 0,
            "verification": {
                "verified": signed,
                "reason": "valid" if signed else "unsigned",
                **dict.fromkeys(("signature", "payload", "verified_at")),
            },
        },
    }
