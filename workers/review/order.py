"""A user's file can call a review's actions in any order. These keep it from shaping the verdict."""

from pipeline_worker.errors import NeedsPerson
from workers.context import Context
from workers.review.values import Plan


def plan_in_force(context: Context) -> Plan:
    plan = context.need(Plan)
    if plan.head != context.head:
        raise NeedsPerson(
            f"The workflow pushed during a review, so `{context.run.step}` has none of this commit."
        )
    return plan


def require_first_look(context: Context, *, taken: bool) -> None:
    """A turn that could be taken again until it finds nothing, or on other files, would prove nothing."""
    if taken:
        raise NeedsPerson(
            f"The workflow repeats a part of its review at `{context.run.step}`. Take each once."
        )
    if context.draft:
        raise NeedsPerson(
            f"An earlier step has changed files, so `{context.run.step}` would not see the change as it is. "
            "Review first, or give that step `access: read`."
        )
