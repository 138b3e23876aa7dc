"""GitLab's GraphQL endpoint. What is missing or hidden is null, with no error."""

from pipeline_worker.simulator.gitlab import shapes
from pipeline_worker.simulator.gitlab.access import GitLabCall, can_see
from pipeline_worker.simulator.graph import answer_graphql
from pipeline_worker.simulator.routing import Json, Routes

routes = Routes("/api/graphql")


def _note(call: GitLabCall, key: str) -> Json | None:
    topics = (topic for repo in call.forge.repositories if can_see(repo, call.user) for topic in repo.topics)
    for note in (note for topic in topics for note in topic.notes):
        if key in (f"gid://gitlab/{kind}/{note.id}" for kind in ("Note", shapes.note_type(note.thread))):
            editor = {"id": f"gid://gitlab/User/{note.author.id}", "username": note.author.login}
            return {
                "id": key,
                "body": note.body,
                "lastEditedAt": shapes.stamp(note.edited_at or note.updated_at),
                "lastEditedBy": editor if note.edited_at else None,
            }
    return None


def _project(call: GitLabCall, path: str) -> Json | None:
    repo = call.forge.find_repository(path)
    if not repo or repo.path != path or not can_see(repo, call.user):
        return None
    rules = {"rejectUnsignedCommits": True} if repo.signed_commits_only else None
    return {"id": f"gid://gitlab/Project/{repo.id}", "pushRules": rules}


@routes.on("POST")
async def graphql(call: GitLabCall) -> Json:
    root = {"note": lambda _, id: _note(call, id), "project": lambda _, fullPath: _project(call, fullPath)}
    return await answer_graphql(call, root)
