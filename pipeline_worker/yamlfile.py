"""YAML files that people write, read into pydantic models. One error gives file, line, key and remedy."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from pipeline_worker.errors import BadInput
from pipeline_worker.mistakes import KeyPath, explain, main_mistake, spell

M = TypeVar("M", bound=BaseModel)

MAX_BYTES = 256 * 1024
MAX_VALUES = 10_000  # parsing that many takes about half a second
MAX_DEPTH = 50
MAX_EXPANDED = 4_000_000
"""Characters once aliases are written out, counting `VALUE_WEIGHT` more for each value."""
VALUE_WEIGHT = 20
TAG = "tag:yaml.org,2002:"
KNOWN_TAGS = {
    ScalarNode: {TAG + name for name in ("str", "int", "float", "bool", "null", "merge")},
    SequenceNode: {TAG + "seq"},
    MappingNode: {TAG + "map"},
}
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep, or an alias holds itself. Flatten them."


def load_yaml(model: type[M], content: bytes, name: str) -> M:
    """Raises `BadInput`. An empty file, or a key with nothing after it, gives the defaults."""
    return Document(content, name).load(model)


def text_of(content: bytes, name: str, most_bytes: int = MAX_BYTES) -> str:
    """Raises `BadInput` for a file that is too large, or not UTF-8."""
    if len(content) > most_bytes:
        raise BadInput(f"{name}: the file is larger than {most_bytes // 1024:,} KiB. Shorten it.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{line}: the file is not UTF-8 text. Save it as UTF-8.") from None


class TooManyValues(Exception):
    pass


class CountingComposer(Composer):
    values_left = MAX_VALUES

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values_left -= 1
        if self.values_left < 0:
            raise TooManyValues
        return super().compose_node(parent, index)


class Document:
    """A parsed file that remembers its lines."""

    def __init__(self, content: bytes, name: str, room: int = 1) -> None:
        """`room` multiplies the limits of size."""
        self.name = name
        self._root = self._parse(content, room * MAX_BYTES, room * MAX_VALUES)
        self._merged: dict[Node, dict[str, tuple[Node, Node]]] = {}
        self._expanded = 0
        self._check(self._root, 0)

    def data(self) -> Any:
        return self._data(self._root)

    def load(self, model: type[M]) -> M:
        try:
            return self.validate(model.model_validate)
        except ValidationError as error:
            raise self.blame(model, main_mistake(error)) from None

    def mistake(self, path: KeyPath, problem: str, near: str = "") -> BadInput:
        """At the line of a key such as `("steps", 2, "next")`, or of its nearest parent that the file has.

        `near` is text in its value, for one of many lines.
        """
        node, line, _ = self.find(path)
        if near and node.start_mark:
            start = node.start_mark.index
            if (at := self._text.find(near, start, node.end_mark.index)) >= 0:
                line = _line(node) + self._text.count("\n", start, at)
        return self._error(line, problem)

    def validate(self, check: Callable[[Any], M]) -> M:
        """Give the file's data to `check`, and once more if a plain reading explains its complaints."""
        try:
            return check(self._data(self._root))
        except ValidationError as error:
            for mistake in error.errors():
                self._reread(mistake)
        return check(self._data(self._root))

    def blame(self, model: type[BaseModel], mistake: ErrorDetails) -> BadInput:
        _, line, path = self.find(mistake["loc"])
        if mistake["type"] == "missing":
            path = [*path, mistake["loc"][-1]]
        subject = f"`{spell(path)}`" if path else "the file"
        return self._error(line, f"{subject} {explain(model, mistake)}")

    def find(self, path: KeyPath) -> tuple[Node, int, KeyPath]:
        """The deepest node on the path, its line, and the parts that led there.

        Parts that the file lacks are passed over, since pydantic's paths also name the members of unions.
        """
        node, line, found = self._root, _line(self._root), []
        for part in path:
            if isinstance(node, MappingNode) and (pair := self._pairs(node).get(str(part))):
                line, node = _line(pair[0]), pair[1]
            elif isinstance(node, SequenceNode) and isinstance(part, int) and 0 <= part < len(node.value):
                node = node.value[part]
                line = _line(node)
            else:
                continue
            found.append(part)
        return node, line, found

    def _error(self, line: int, message: str) -> BadInput:
        return BadInput(f"{self.name}:{line}: {message}")

    def _parse(self, content: bytes, most_bytes: int, most_values: int) -> Node:
        self._text = text = text_of(content, self.name, most_bytes)
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Composer = CountingComposer
        self._yaml.max_depth = MAX_DEPTH
        self._yaml.composer.values_left = most_values
        self._yaml.composer.warn_double_anchors = False
        try:
            roots: list[Node] = [root for root in self._yaml.compose_all(text) if not _is_null(root)]
        except TooManyValues:
            raise BadInput(
                f"{self.name}: there are more than {most_values:,} keys and values. Use fewer."
            ) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._error(line, "there is a control character. Remove it, or save as UTF-8.") from None
        except MarkedYAMLError as error:
            raise self._error(*_syntax_error(error, text)) from None
        except (AssertionError, KeyError, ValueError, OverflowError):
            # How the library refuses an unknown %YAML version, and an escape beyond Unicode.
            raise BadInput(f"{self.name}: not valid YAML. Check its %YAML line and \\U escapes.") from None
        if len(roots) > 1:
            raise self._error(_line(roots[1]), "a second YAML document starts here. Remove the `---` above.")
        return roots[0] if roots else MappingNode(TAG + "map", [])

    def _check(self, node: Node, depth: int) -> None:
        """Walks through aliases, so that the limits hold for what the file expands to."""
        self._expanded += VALUE_WEIGHT + (len(node.value) if isinstance(node, ScalarNode) else 0)
        if self._expanded > MAX_EXPANDED:
            raise self._error(_line(node), "the file holds too much once aliases are expanded. Use fewer.")
        if depth > MAX_DEPTH:
            raise self._error(_line(node), TOO_DEEP)
        if isinstance(node, ScalarNode) and node.tag in (TAG + "timestamp", TAG + "value"):
            node.tag = TAG + "str"  # YAML 1.2 has neither
        if node.tag not in KNOWN_TAGS[type(node)]:
            raise self._error(_line(node), "a value that starts with ! is a YAML tag. Put it in quotes.")
        if isinstance(node, SequenceNode):
            for item in node.value:
                self._check(item, depth + 1)
        elif isinstance(node, MappingNode):
            self._check_keys(node)
            for key, value in node.value:
                self._check(key, depth)
                self._check(value, depth + 1)

    def _check_keys(self, node: MappingNode) -> None:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(_line(key), "a key must be plain text. Put any {{ or [ in quotes.")
            if key.value in lines:
                message = f"`{spell([key.value])}` is already set on line {lines[key.value]}. Keep only one."
                raise self._error(_line(key), message)
            lines[key.value] = _line(key)

    def _pairs(self, node: MappingNode) -> dict[str, tuple[Node, Node]]:
        """A mapping's key and value nodes, with those that `<<` merges in. Keys are always text."""
        if node not in self._merged:
            pairs = {}
            for key, value in node.value:
                if key.tag != TAG + "merge":
                    pairs[key.value] = (key, value)
                    continue
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        raise self._error(_line(key), "`<<` needs an alias of `key: value` pairs.")
                    for name, pair in self._pairs(source).items():
                        pairs.setdefault(name, pair)
            self._merged[node] = pairs
        return self._merged[node]

    def _data(self, node: Node) -> Any:
        if isinstance(node, MappingNode):
            return {name: self._data(value) for name, (_, value) in self._pairs(node).items()}
        if isinstance(node, SequenceNode):
            return [self._data(item) for item in node.value]
        if node.tag in (TAG + "str", TAG + "merge"):
            return node.value
        try:
            return self._yaml.constructor.construct_non_recursive_object(node)
        except (ValueError, LookupError):
            raise self._error(_line(node), "this value cannot be read. Put it in quotes.") from None

    def _reread(self, mistake: ErrorDetails) -> None:
        """Where text is wanted, `3.10` means what was typed. A key with nothing after it is not set."""
        node, _, path = self.find(mistake["loc"])
        if not isinstance(node, ScalarNode) or not path or mistake["type"] == "extra_forbidden":
            return
        if _is_null(node):
            parent = self.find(path[:-1])[0]
            if isinstance(parent, MappingNode) and mistake["input"] is None:
                del self._pairs(parent)[str(path[-1])]
        elif mistake["type"] == "string_type":
            node.tag = TAG + "str"


def _is_null(node: Node) -> bool:
    return bool(node.tag == TAG + "null")


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1 if node.start_mark else 1


def _syntax_error(error: MarkedYAMLError, text: str) -> tuple[int, str]:
    problem, context = str(error.problem), str(error.context)
    # An unclosed quote or bracket, or a missing colon, is noticed only later.
    starts_earlier = re.search("quoted scalar|flow (sequence|mapping)|simple key", context)
    mark = error.context_mark if starts_earlier else error.problem_mark or error.context_mark
    line = mark.line + 1
    if isinstance(error, MaxDepthExceededError):
        return line, TOO_DEEP
    if "'\\t'" in problem or text.startswith("\t", mark.index - mark.column):
        return line, "YAML does not allow a tab here. Use spaces."
    if stray := re.search(r"(?m)(^ *-?|:)\xa0", text[: mark.index + 1]):
        return text.count("\n", 0, stray.start()) + 1, "there is a no-break space. Type a plain one instead."
    if "alias" in problem + context:
        return line, "a value that starts with * is an alias, and this one has no anchor. Put it in quotes."
    # Longer quotations are the file's own text, which may be a secret.
    problem = re.sub(r"""'[^'<]{5,}'$|"[^"]{5,}"$""", "something else", problem)
    return line, (
        f"not valid YAML ({problem}). Check the indentation, brackets and quotes, "
        "and quote any value that holds `: ` or starts with a symbol."
    )
