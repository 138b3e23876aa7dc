"""All that people can see of a repository, in words that are the same for two runs of one story."""

import re
from collections.abc import Iterator

from pipeline_worker.simulator.conversation import Topic
from pipeline_worker.simulator.forges import Change, Repository

# Ids, commits and times differ between any two runs, and a turn that a crash cuts short is paid for.
VARYING = re.compile(
    r"\b(?=[0-9a-f-]*[0-9a-f]{7})[0-9a-f-]{7,}\b|\$[\d.]+|\b\d[\d.,:-]* ?(?:s|min|UTC|tokens)\b"
)


async def picture(repo: Repository) -> list[str]:
    lines = [f"{len(repo.pipelines)} pipelines with {sum(len(one.history) for one in repo.pipelines)} jobs"]
    for branch in sorted(repo.branches):
        commits = await repo.commits(branch)
        lines += sorted(f"{branch}: {one.title} by {one.author}" for one in commits)
        lines += [f"{branch}: files {repo.git.commits[repo.head(branch)].tree[:6]}"]
    lines += [f"forced push to {push.branch}" for push in repo.pushes if push.forced]
    for topic in repo.topics:
        lines += [f"{type(topic).__name__} {topic.number}: {line}" for line in _of_topic(topic)]
    return VARYING.sub("…", "\n".join(lines).replace(repo.path, "repository")).splitlines()


def _of_topic(topic: Topic) -> Iterator[str]:
    yield f"{topic.title}, {topic.state}, labels {sorted(topic.labels)}\n{topic.description}"
    if isinstance(topic, Change):
        reviews = [(one.user.login, one.state) for one in topic.reviews]
        yield f"draft {topic.draft}, to be merged {bool(topic.auto_merge)}, reviews {reviews}"
    for comment in (one for thread in topic.discussions for one in thread.comments if not one.system):
        thread, reactions = comment.thread, [name for _, name in comment.reactions]
        yield f"{comment.author.login} at {thread.line}, resolved {thread.resolved}, {reactions}"
        yield comment.body
