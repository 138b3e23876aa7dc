"""GitHub's GraphQL objects."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.conversation import Comment, Review, Thread, Topic
from pipeline_worker.simulator.github import access, talk_shapes
from pipeline_worker.simulator.github.access import GitHubCall
from pipeline_worker.simulator.github.reviews import is_visible
from pipeline_worker.simulator.github.shapes import stamp
from pipeline_worker.simulator.repository import Repository
from pipeline_worker.simulator.routing import LARGEST_PAGE, Item, Json, Refusal, only

Found = TypeVar("Found", bound=Topic | Thread | Comment | Review)


def _connection(call: GitHubCall, items: Sequence[Item], shape: Callable[[GitHubCall, Item], Json]) -> Any:
    def page(_: object, first: int = 0, last: int = 0, after: str = "", before: str = "") -> Json:
        if not first and not last:
            message = "You must provide a `first` or `last` value to properly paginate the connection."
            raise Refusal(422, message, type="MISSING_PAGINATION_BOUNDARIES")
        if max(first or 0, last or 0) > LARGEST_PAGE:
            message = f"The request exceeds the connection's limit of {LARGEST_PAGE} records."
            raise Refusal(422, message, type="EXCESSIVE_PAGINATION")
        start = int(after.removeprefix("cursor:")) + 1 if after else 0
        places = range(start, int(before.removeprefix("cursor:")) if before else len(items))
        places = places[:first] if first else places[-last:]
        info = {
            "hasNextPage": bool(places) and places[-1] + 1 < len(items),
            "hasPreviousPage": bool(places) and places[0] > 0,
            "startCursor": f"cursor:{places[0]}" if places else None,
            "endCursor": f"cursor:{places[-1]}" if places else None,
        }
        return {
            "nodes": [shape(call, items[at]) for at in places],
            "pageInfo": info,
            "totalCount": len(items),
        }

    return page


def actor(account: Account) -> Json:
    return {
        "__typename": "Bot" if account.bot else "User",
        "id": f"{'BOT' if account.bot else 'U'}_{account.id}",
        "login": account.login.removesuffix("[bot]"),
        "databaseId": account.id,
    }


def comment(call: GitHubCall, found: Comment) -> Json:
    pending = found.review is not None and found.review.state == "pending"
    return {
        "__typename": "PullRequestReviewComment" if found.thread.path else "IssueComment",
        "id": f"{'PRRC' if found.thread.path else 'IC'}_{found.id}",
        "fullDatabaseId": str(found.id),
        "author": actor(found.author),
        "viewerDidAuthor": found.author == call.user,
        "body": found.body,
        "url": talk_shapes.comment_url(found),
        "state": "PENDING" if pending else "SUBMITTED",
        "createdAt": stamp(found.created_at),
        "publishedAt": None if pending else stamp(found.created_at),
        "updatedAt": stamp(found.updated_at),
        "lastEditedAt": stamp(found.edited_at),
    }


def review(call: GitHubCall, found: Review) -> Json:
    edited_at = found.summary.edited_at if found.summary else None
    published = None if found.state == "pending" else stamp(found.submitted_at)
    return {
        "__typename": "PullRequestReview",
        "id": f"PRR_{found.id}",
        "fullDatabaseId": str(found.id),
        "author": actor(found.user),
        "viewerDidAuthor": found.user == call.user,
        "body": found.body,
        "url": f"{found.change.url}#pullrequestreview-{found.id}",
        "state": found.state.upper(),
        "commit": commit(found.change.repo, found.sha),
        "createdAt": stamp(found.submitted_at),
        "publishedAt": published,
        "submittedAt": published,
        "updatedAt": stamp(edited_at or found.submitted_at),
        "lastEditedAt": stamp(edited_at),
    }


def commit(repo: Repository, sha: str) -> Json:
    return {"oid": sha, "url": f"{repo.url}/commit/{sha}"}


def thread(call: GitHubCall, found: Thread) -> Json:
    at = found.position
    assert at is not None
    may_resolve = access.may(call.forge, call.token, found.topic.repo, "contents:write")
    return {
        "__typename": "PullRequestReviewThread",
        "id": found.id,
        "path": found.path,
        "line": None if found.outdated else found.line or at.old_line,
        "originalLine": at.line or at.old_line,
        "originalStartLine": at.start_line,
        "diffSide": "RIGHT" if at.line else "LEFT",
        "isResolved": found.resolved,
        "isOutdated": found.outdated,
        "viewerCanResolve": may_resolve and not found.resolved,
        "resolvedBy": actor(found.resolved_by) if found.resolved_by else None,
        "comments": _connection(call, [c for c in found.comments if is_visible(call, c.review)], comment),
    }


def issue(call: GitHubCall, topic: Topic) -> Json:
    access.require(call, topic.repo, "pull_requests:read" if isinstance(topic, Change) else "issues:read")
    edits = [deed for deed in topic.timeline if (deed.action, deed.subject) == ("edited", "description")]
    return {
        "__typename": "Issue",
        "editor": actor(edits[-1].user) if edits else None,
        "lastEditedAt": stamp(edits[-1].time) if edits else None,
        "id": f"I_{topic.id}",
        "number": topic.number,
        "title": topic.title,
        "body": topic.description,
        "url": topic.url,
        "author": actor(topic.author),
        "comments": _connection(call, talk_shapes.issue_comments(topic), comment),
    }


def queue_entry(change: Change) -> Json | None:
    if not change.queued:
        return None
    return {"id": f"MQE_{change.id}", "position": list(change.repo.queue).index(change) + 1}


def pull(call: GitHubCall, change: Change) -> Json:
    order, checked = change.auto_merge, change.unchecked_reads <= 0
    threads = [found for found in change.threads if is_visible(call, found.comments[0].review)]
    request = order and {
        "enabledAt": stamp(change.updated_at),
        "enabledBy": actor(order.user),
        "mergeMethod": order.method.upper(),
    }
    return {
        **issue(call, change),
        "__typename": "PullRequest",
        "id": f"PR_{change.id}",
        "state": change.state.upper(),
        "isDraft": change.draft,
        "merged": change.state == "merged",
        "headRefName": change.branch,
        "headRefOid": change.head,
        "baseRefName": change.target,
        "baseRef": _ref(change.repo, change.target),
        "mergeable": "UNKNOWN" if not checked else "CONFLICTING" if change.conflicts else "MERGEABLE",
        "mergeStateStatus": lambda _: (
            talk_shapes.merge_state(change).upper() if change.take_read() else "UNKNOWN"
        ),
        "isMergeQueueEnabled": merging.has_queue(change),
        "isInMergeQueue": change.queued,
        "mergeQueueEntry": queue_entry(change),
        "autoMergeRequest": request,
        "reviews": _connection(call, [found for found in change.reviews if is_visible(call, found)], review),
        "reviewThreads": _connection(call, threads, thread),
    }


def _ref(repo: Repository, name: str) -> Json | None:
    branch = name.removeprefix("refs/heads/")
    if branch not in repo.branches:
        return None
    rules = repo.protection(branch)
    if not rules or rules.ruleset:
        return {"name": branch, "refUpdateRule": None}
    classic = {
        "requiresSignatures": rules.signed,
        "requiredStatusCheckContexts": rules.checks,
        "requiredApprovingReviewCount": rules.approvals,
    }
    return {"name": branch, "refUpdateRule": classic}


def find_repository(call: GitHubCall, path: str) -> Repository:
    repo = call.forge.find_repository(path)
    if not repo or not access.can_see(call.forge, call.token, repo):
        raise Refusal(404, f"Could not resolve to a Repository with the name '{path}'.")
    return repo


def repository(call: GitHubCall, repo: Repository) -> Json:
    def numbered(topics: Sequence[Found], kind: str, number: int) -> Found:
        found = (topic for topic in topics if isinstance(topic, Topic) and topic.number == number)
        return only(found, f"Could not resolve to {kind} with the number of {number}.")

    return {
        "id": f"R_{repo.id}",
        "nameWithOwner": repo.path,
        "autoMergeAllowed": repo.allow_auto_merge,
        "mergeCommitAllowed": "merge" in repo.merge_methods,
        "squashMergeAllowed": "squash" in repo.merge_methods,
        "rebaseMergeAllowed": "rebase" in repo.merge_methods,
        "defaultBranchRef": _ref(repo, repo.default_branch),
        "ref": lambda _, qualifiedName: _ref(repo, qualifiedName),
        "pullRequest": lambda _, number: pull(call, numbered(repo.changes, "a PullRequest", number)),
        "issue": lambda _, number: issue(call, numbered(repo.issues, "an Issue", number)),
    }


def _everything(repo: Repository) -> Iterator[tuple[str, object]]:
    yield from ((f"I_{found.id}", found) for found in repo.issues)
    for change in repo.changes:
        yield f"PR_{change.id}", change
        yield from ((found.id, found) for found in change.threads)
        yield from ((f"PRR_{found.id}", found) for found in change.reviews)
    for topic in repo.topics:
        notes = (note for note in topic.notes if not note.is_review_body)
        yield from ((f"{'PRRC' if note.thread.path else 'IC'}_{note.id}", note) for note in notes)


def find(call: GitHubCall, node_id: str, *kinds: type[Found], needs: str = "metadata:read") -> Found:
    for repo in call.forge.repositories:
        for key, thing in _everything(repo) if access.can_see(call.forge, call.token, repo) else ():
            if key == node_id and isinstance(thing, kinds):
                access.require(call, repo, needs)
                return thing
    raise Refusal(404, f"Could not resolve to a node with the global id of '{node_id}'")


def node(call: GitHubCall, node_id: str) -> Json:
    shapes: dict[Any, Callable[..., Json]] = {
        Change: pull,
        Topic: issue,
        Thread: thread,
        Review: review,
        Comment: comment,
    }
    thing = find(call, node_id, *shapes)
    return next(shape for kind, shape in shapes.items() if isinstance(thing, kind))(call, thing)
