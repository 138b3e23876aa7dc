"""GitHub's JSON for issues, pull requests, comments and reviews."""

import zlib

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.conversation import Comment, Review, Topic
from pipeline_worker.simulator.github.access import API
from pipeline_worker.simulator.github.shapes import api_url, links, namespace, repository, stamp, user
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import Json


def association(repo: Repository, account: Account) -> str:
    # A right held through a private membership does not show here.
    return "COLLABORATOR" if account in repo.members and not account.bot else "NONE"


def label(repo: Repository, name: str) -> Json:
    number = zlib.crc32(name.encode())
    return {
        "id": number,
        "node_id": f"LA_{number}",
        "url": f"{api_url(repo)}/labels/{number}",
        "name": name,
        "color": "ededed",
        "default": False,
        "description": "",
        "archived_at": None,
        "archived_by": None,
    }


def team(repo: Repository, name: str) -> Json:
    organisation, _, slug = name.partition("/")
    number = zlib.crc32(name.encode())
    url = f"{repo.forge.url}{API}/teams/{number}"
    return {
        "id": number,
        "node_id": f"T_{number}",
        "name": slug,
        "slug": slug,
        "description": None,
        "privacy": "closed",
        "permission": "pull",
        "type": "organization",
        "parent": None,
        "url": url,
        "html_url": f"{repo.forge.url}/orgs/{organisation}/teams/{slug}",
        **links(url, "members repositories"),
    }


def _topic(topic: Topic) -> Json:
    return {
        "number": topic.number,
        "title": topic.title,
        "body": topic.description or None,
        "user": user(topic.forge, topic.author),
        "author_association": association(topic.repo, topic.author),
        "state": "open" if topic.state == "open" else "closed",
        "locked": False,
        "labels": [label(topic.repo, name) for name in topic.labels],
        "assignees": [],
        "html_url": topic.url,
        "comments_url": f"{api_url(topic.repo)}/issues/{topic.number}/comments",
        "created_at": stamp(topic.created_at),
        "updated_at": stamp(topic.updated_at),
        "closed_at": stamp(topic.closed_at),
        **dict.fromkeys(("assignee", "milestone", "active_lock_reason")),
    }


def issue_comments(topic: Topic) -> list[Comment]:
    return [comment for comment in topic.comments if not comment.review]


def pull_url(topic: Topic) -> str:
    return f"{api_url(topic.repo)}/pulls/{topic.number}"


def issue(topic: Topic) -> Json:
    url = f"{api_url(topic.repo)}/issues/{topic.number}"
    shape = {
        **_topic(topic),
        "id": topic.id,
        "node_id": f"I_{topic.id}",
        "url": url,
        "repository_url": api_url(topic.repo),
        "comments": len(issue_comments(topic)),
        **links(url, "events labels"),
    }
    if isinstance(topic, Change):
        pages = {"html_url": topic.url, "diff_url": f"{topic.url}.diff", "patch_url": f"{topic.url}.patch"}
        shape |= {"node_id": f"PR_{topic.id}", "pull_request": {"url": pull_url(topic), **pages}}
    return shape


def _end(repo: Repository, branch: str, sha: str) -> Json:
    return {
        "label": f"{repo.namespace}:{branch}",
        "ref": branch,
        "sha": sha,
        "user": namespace(repo.forge, repo.namespace),
        "repo": None if repo.deleted else repository(repo),
    }


def _auto_merge(change: Change) -> Json | None:
    if not (order := change.auto_merge):
        return None
    enabler = user(change.forge, order.user)
    return {"enabled_by": enabler, "merge_method": order.method, "commit_title": "", "commit_message": ""}


def short_pull(change: Change) -> Json:
    url, base, forge = pull_url(change), api_url(change.repo), change.forge
    pages = {
        "issue": f"{base}/issues/{change.number}",
        "commits": f"{url}/commits",
        "review_comments": f"{url}/comments",
        "review_comment": f"{base}/pulls/comments{{/number}}",
        "statuses": f"{base}/statuses/{change.head}",
    }
    others = {"self": url, "html": change.url, "comments": f"{pages['issue']}/comments"}
    return {
        **_topic(change),
        "id": change.id,
        "node_id": f"PR_{change.id}",
        "url": url,
        "diff_url": f"{change.url}.diff",
        "patch_url": f"{change.url}.patch",
        "draft": change.draft,
        "head": _end(change.source, change.branch, change.head),
        "base": _end(change.repo, change.target, change.versions[-1].start),
        "merged_at": stamp(change.closed_at) if change.merged else None,
        "merge_commit_sha": change.merged.sha if change.merged else None,
        "auto_merge": _auto_merge(change),
        "requested_reviewers": [user(forge, forge.add_user(n)) for n in change.reviewers if "/" not in n],
        "requested_teams": [team(change.repo, name) for name in change.reviewers if "/" in name],
        "_links": {name: {"href": href} for name, href in (pages | others).items()},
        **{f"{name}_url": href for name, href in pages.items()},
    }


def merge_state(change: Change) -> str:
    reason = merging.obstacle(change)
    if reason is None:
        return "clean" if change.ci_state in ("passed", "none") else "unstable"
    return {"closed": "unknown", "draft": "draft", "conflict": "dirty"}.get(reason, "blocked")


def pull(change: Change, *, checked: bool) -> Json:
    files, checked = change.revision.files, checked and change.state == "open"
    return {
        **short_pull(change),
        "merged": change.state == "merged",
        "merged_by": user(change.forge, change.merged.user) if change.merged else None,
        "mergeable": not change.conflicts if checked else None,
        "mergeable_state": merge_state(change) if checked else "unknown",
        "maintainer_can_modify": change.fork,
        "comments": len(issue_comments(change)),
        "review_comments": sum(len(thread.comments) for thread in change.threads),
        "commits": len(change.revision.commits),
        "additions": sum(file.additions for file in files),
        "deletions": sum(file.deletions for file in files),
        "changed_files": len(files),
    }


def comment_url(comment: Comment) -> str:
    anchor = (
        "discussion_r" if comment.thread.path else "pullrequestreview-" if comment.review else "issuecomment-"
    )
    return f"{comment.topic.url}#{anchor}{comment.id}"


def _comment(comment: Comment) -> Json:
    return {
        "id": comment.id,
        "body": comment.body,
        "user": user(comment.topic.forge, comment.author),
        "author_association": association(comment.topic.repo, comment.author),
        "html_url": comment_url(comment),
        "created_at": stamp(comment.created_at),
        "updated_at": stamp(comment.updated_at),
    }


def issue_comment(comment: Comment) -> Json:
    base = f"{api_url(comment.topic.repo)}/issues"
    return {
        **_comment(comment),
        "node_id": f"IC_{comment.id}",
        "url": f"{base}/comments/{comment.id}",
        "issue_url": f"{base}/{comment.topic.number}",
    }


def line_comment(comment: Comment) -> Json:
    thread, change, at = comment.thread, comment.topic, comment.thread.position
    assert isinstance(change, Change)
    assert at is not None
    url = f"{api_url(change.repo)}/pulls/comments/{comment.id}"
    line, first = thread.line or at.old_line, thread.comments[0]
    pages = {"self": url, "html": comment_url(comment), "pull_request": pull_url(change)}
    patch = next((file.patch for file in change.revision.files if file.path == thread.path), "")
    return {
        **_comment(comment),
        "node_id": f"PRRC_{comment.id}",
        "url": url,
        "pull_request_url": pull_url(change),
        "pull_request_review_id": comment.review.id if comment.review else None,
        "path": thread.path,
        "diff_hunk": patch.partition("\n@@")[0][:2000],
        "commit_id": at.head if thread.outdated else change.head,
        "original_commit_id": at.head,
        "side": "RIGHT" if at.line else "LEFT",
        "line": None if thread.outdated else line,
        "original_line": at.line or at.old_line,
        "original_start_line": at.start_line,
        "subject_type": "line",
        "_links": {name: {"href": href} for name, href in pages.items()},
        **({} if comment is first else {"in_reply_to_id": first.id}),
    }


def review(found: Review) -> Json:
    change = found.change
    page = f"{change.url}#pullrequestreview-{found.id}"
    return {
        "id": found.id,
        "node_id": f"PRR_{found.id}",
        "user": user(change.forge, found.user),
        "author_association": association(change.repo, found.user),
        "body": found.body,
        "state": found.state.upper(),
        "commit_id": found.sha,
        "html_url": page,
        "pull_request_url": pull_url(change),
        "_links": {"html": {"href": page}, "pull_request": {"href": pull_url(change)}},
        **({} if found.state == "pending" else {"submitted_at": stamp(found.submitted_at)}),
    }
