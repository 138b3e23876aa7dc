"""The `memory` comment."""

import re
from collections.abc import Callable

from pipeline_worker.errors import BadInput
from pipeline_worker.memory import Memory, read_memory, revise_memory
from pipeline_worker.text.markdown import code
from pipeline_worker.text.wording import paragraphs
from workers.routing.situation import Situation
from workers.values import Request

USAGE = "`memory list`, `memory add TEXT`, `memory edit NUMBER TEXT` or `memory remove NUMBER`"
EMPTY = "I remember nothing about this repository yet. `@pipeline-worker memory add TEXT` adds a fact."
ADD = re.compile(r"add\b:?(.*)", re.IGNORECASE | re.DOTALL)
EDIT = re.compile(r"edit\s+#?(\d{1,9})\b:?(.*)", re.IGNORECASE | re.DOTALL)
REMOVE = re.compile(r"remove\s+#?(\d{1,9})\W*", re.IGNORECASE)


async def answer_memory(situation: Situation, request: Request) -> str:
    services, repo = situation.repository.services, situation.subject.repo
    text, by, now = request.text.strip(), request.user.login, services.now()

    async def revise(change: Callable[[Memory], Memory]) -> Memory:
        memory = await revise_memory(services.records, repo, change)
        await situation.record(f"{code(by)} changed the repository's memory.")
        return memory

    try:
        if not text or text.lower().startswith("list"):
            return _listing(await read_memory(services.records, repo))
        if add := ADD.fullmatch(text):
            fact = (await revise(lambda old: old.adding([add[1]], by, now))).find(add[1])
            return f"Remembered, as fact {fact.id}." if fact else ""
        if edit := EDIT.fullmatch(text):
            await revise(lambda old: old.editing(int(edit[1]), edit[2], by, now))
            return f"Changed fact {edit[1]}."
        if remove := REMOVE.fullmatch(text):
            await revise(lambda old: old.removing(int(remove[1])))
            return f"Forgot fact {remove[1]}."
    except BadInput as error:
        return f"The memory is unchanged. {error}"
    return f"The memory is unchanged. Say {USAGE}."


def _listing(memory: Memory) -> str:
    if not memory.facts:
        return EMPTY
    lines = "\n".join(f"- **{fact.id}** {code(fact.text)}" for fact in memory.facts)
    return paragraphs("What I remember about this repository:", lines, f"To change it, say {USAGE}.")
