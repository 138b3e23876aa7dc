"""Quick actions: commands in a note or description, run with their writer's rights."""

import re

from pipeline_worker.simulator import merging
from pipeline_worker.simulator.accounts import Account, at_least
from pipeline_worker.simulator.changes import Change
from pipeline_worker.simulator.conversation import Topic


def may_merge(change: Change, user: Account) -> bool:
    rules = change.repo.protection(change.target)
    needed = rules.merge_role if rules else "write"
    return needed != "none" and at_least(change.repo.role(user), needed)


async def unapprove(change: Change, user: Account) -> bool:
    own = [approval for approval in change.approvals if approval.user == user]
    for approval in own:
        await change.dismiss(user, approval)
    return bool(own)


async def _on_topic(topic: Topic, user: Account, name: str, argument: str) -> None:
    labels = [quoted or bare for quoted, bare in re.findall(r'~"([^"]+)"|~?([^\s,]+)', argument)]
    if name in ("unlabel", "relabel"):
        for label in labels if name == "unlabel" and labels else list(topic.labels):
            await topic.unlabel(user, label)
    if name in ("label", "labels", "relabel"):
        for label in labels:
            await topic.label(user, label)
    elif name == "close":
        await topic.close(user)
    elif name == "reopen":
        await topic.reopen(user)
    elif name == "title" and argument:
        await topic.edit(user, title=argument)


async def _on_change(change: Change, user: Account, name: str, argument: str) -> None:
    if name == "approve" and user not in [approval.user for approval in change.approvals]:
        await change.approve(user)
    elif name == "unapprove":
        await unapprove(change, user)
    elif name == "merge" and may_merge(change, user) and change.state == "open":
        await merging.schedule(change, user, "merge")
        await merging.advance(change)
    elif name in ("draft", "ready"):
        await change.set_draft(user, name == "draft")
    elif name == "target_branch" and argument in change.repo.branches:
        await change.retarget(user, argument)
    elif name == "rebase" and not change.conflicts and not change.fork:
        await change.rebase(user)
    elif name in ("assign_reviewer", "reviewer", "request_review"):
        for login in re.findall(r"@([\w.-]+)", argument):
            await change.request_review(user, login)


async def run(topic: Topic, user: Account, commands: list[tuple[str, str]]) -> None:
    """Every command is recorded, including those whose effect the simulator does not hold."""
    for name, argument in commands:
        topic.forge.quick_actions.append((user, f"/{name} {argument}".strip()))
        if at_least(topic.repo.role(user), "write"):
            await _on_topic(topic, user, name, argument)
            if isinstance(topic, Change):
                await _on_change(topic, user, name, argument)
