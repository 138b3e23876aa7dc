"""What is remembered about a repository: short facts, each approved or written by a maintainer."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from pipeline_worker.errors import BadInput
from pipeline_worker.model import Repo, Value
from pipeline_worker.store.records import Records
from pipeline_worker.text.secrets import redact

MAX_FACTS = 100
MAX_FACT_CHARS = 1000
MAX_CHARS = 16_000
"""Of all facts together, since every turn of an agent pays to read them."""


class Fact(Value):
    id: int
    """Never reused, so that a late or repeated `remove` cannot hit another fact."""
    text: str
    by: str
    at: float
    run: str = ""
    """The pipeline that learnt it. Empty once a person has written or edited it."""


class Memory(Value):
    facts: tuple[Fact, ...] = ()
    last_id: int = 0

    def find(self, text: str) -> Fact | None:
        wanted = fact_text(text).casefold()
        return next((fact for fact in self.facts if fact.text.casefold() == wanted), None)

    def fact(self, id: int) -> Fact:
        if found := next((fact for fact in self.facts if fact.id == id), None):
            return found
        raise BadInput(f"There is no fact {id}. `memory list` shows their numbers.")

    def adding(self, texts: Iterable[str], by: str, at: float, run: str = "") -> "Memory":
        """A fact that is already known is not added again."""
        memory = self
        for text in map(fact_text, texts):
            if not memory.find(text):
                id = memory.last_id + 1
                memory = Memory((*memory.facts, Fact(id, text, by, at, run)), id)
        return memory._bounded()

    def editing(self, id: int, text: str, by: str, at: float) -> "Memory":
        old, new = self.fact(id), Fact(id, fact_text(text), by, at)
        return replace(self, facts=tuple(new if fact is old else fact for fact in self.facts))._bounded()

    def removing(self, id: int) -> "Memory":
        old = self.fact(id)
        return replace(self, facts=tuple(fact for fact in self.facts if fact is not old))

    def _bounded(self) -> "Memory":
        """The oldest facts that pipelines learnt make room. What a person wrote never does."""
        facts = list(self.facts)
        while len(facts) > MAX_FACTS or sum(len(fact.text) for fact in facts) > MAX_CHARS:
            learnt = next((fact for fact in facts if fact.run), None)
            if learnt is None:
                raise BadInput(
                    f"The memory is full: it holds {MAX_FACTS} facts or {MAX_CHARS:,} characters. "
                    "Remove or shorten a fact first."
                )
            facts.remove(learnt)
        return replace(self, facts=tuple(facts))


def one_line(text: str) -> str:
    """With no secret, and nothing that a person reading it could not see."""
    return redact(" ".join("".join(c for c in text if c.isprintable() or c.isspace()).split()))


def fact_text(text: str) -> str:
    line = one_line(text)
    if not line:
        raise BadInput("The fact is empty. Say what to remember.")
    if len(line) > MAX_FACT_CHARS:
        raise BadInput(
            f"A fact may have {MAX_FACT_CHARS:,} characters, and this has {len(line):,}. Split it."
        )
    return line


async def read_memory(records: Records, repo: Repo) -> Memory:
    return await records.recall(repo, "", Memory) or Memory()


async def revise_memory(records: Records, repo: Repo, change: Callable[[Memory], Memory]) -> Memory:
    """Atomic, so `change` may be called more than once."""
    return await records.revise(repo, "", Memory, lambda old: change(old or Memory()))
