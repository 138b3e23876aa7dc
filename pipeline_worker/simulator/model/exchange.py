"""A model request and its reply, whichever API carries them."""

from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass
class Asked:
    model: str
    system: str
    user_texts: list[list[str]] = field(default_factory=lambda: [[]])
    """What the user said, split where the model spoke."""
    results: dict[str, str] = field(default_factory=dict)
    """Tool output, by call id."""
    tools: list[str] = field(default_factory=list)

    @property
    def prompt(self) -> str:
        return "\n".join(self.user_texts[0])

    @property
    def is_first(self) -> bool:
        return len(self.user_texts) == 1

    def hear(self, role: str, text: str) -> None:
        if role == "assistant":
            self.user_texts.append([])
        elif role in ("system", "developer"):
            self.system = f"{self.system}\n{text}" if self.system else text
        elif text:
            self.user_texts[-1].append(text)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


@dataclass(frozen=True)
class Reply:
    id: str
    """Also the id of its tool call."""
    model: str
    content: Call | str
    input_tokens: int
    output_tokens: int


class Wire(Protocol):
    """One API's format."""

    def read(self, body: Json) -> Asked: ...

    def whole(self, reply: Reply) -> Json: ...

    def events(self, reply: Reply, body: Json) -> list[Json | str]: ...


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""
