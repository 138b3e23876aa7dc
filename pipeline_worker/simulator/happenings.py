"""What happened, in neutral words. Each forge turns these into its own webhooks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline_worker.simulator.accounts import Account
    from pipeline_worker.simulator.ci import JobRun, Pipeline
    from pipeline_worker.simulator.conversation import Comment, Review, Thread, Topic
    from pipeline_worker.simulator.gitstore import Commit
    from pipeline_worker.simulator.repository import Repository


@dataclass
class Pushed:
    repo: Repository
    actor: Account
    branch: str
    before: str
    after: str
    commits: list[Commit]
    forced: bool


@dataclass
class TopicChanged:
    topic: Topic
    actor: Account
    action: str
    """GitHub's word for it, such as `opened`, `synchronize` or `labeled`."""
    subject: str = ""
    """The label, reviewer or edited field."""
    before: str = ""
    """The earlier head, or the edited field's earlier value. For a reviewer, set when asked again."""


@dataclass
class Commented:
    comment: Comment
    action: str
    before: str = ""


@dataclass
class Reviewed:
    review: Review
    actor: Account


@dataclass
class ThreadChanged:
    thread: Thread
    actor: Account


@dataclass
class PipelineChanged:
    pipeline: Pipeline


@dataclass
class JobChanged:
    job: JobRun


Happening = Pushed | TopicChanged | Commented | Reviewed | ThreadChanged | PipelineChanged | JobChanged
