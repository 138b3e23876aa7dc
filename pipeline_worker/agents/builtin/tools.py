"""What the built-in agent can do. A tool's docstring and fields are what the model is told about it."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import prod
from typing import ClassVar

import regex
from pydantic import BaseModel, Field, ValidationError

from pipeline_worker.agents.answers import describe
from pipeline_worker.agents.builtin.checkout import Checkout, ToolError
from pipeline_worker.agents.builtin.editing import replace_text, rewrite
from pipeline_worker.disk import is_out_of_room
from pipeline_worker.sandbox.protocol import Access, Command, Workspace
from pipeline_worker.text.wording import cut_middle

ATTACHMENT = "attachment:"
SEARCH_SECONDS = 20
MAX_LINE_CHARS = 2000


@dataclass(frozen=True)
class Toolbox:
    workspace: Workspace
    access: Access
    attachments: Mapping[str, str]
    output_limit: int

    @property
    def tools(self) -> list[type["Tool"]]:
        tools: list[type[Tool]] = [ReadFile, ListFiles, Search]
        if self.access != "read":
            tools += [EditFile, WriteFile, DeleteFile]
        if self.access == "full" and self.workspace.mode != "no-execution":
            tools.append(Shell)
        return tools

    @property
    def attachment_note(self) -> str:
        paths = "\n".join(ATTACHMENT + name for name in self.attachments)
        return paths and f"You can read and search these attachments by path:\n{paths}"

    async def call(self, name: str, arguments: str) -> str:
        """The tool's output, or what was wrong with the call."""
        offered = {tool.name: tool for tool in self.tools}
        if name not in offered:
            return f"Error: there is no tool {name} in this turn. There are: {', '.join(offered)}."
        try:
            output = await offered[name].model_validate_json(arguments).use(self)
        except ValidationError as error:
            output = f"Error: {describe(error)}"
        except (ToolError, ValueError, RecursionError, regex.error) as error:
            output = f"Error: {error}"
        except OSError as error:
            if is_out_of_room(error):
                raise
            output = f"Error: {error.strerror}."  # Its full text would name host paths.
        return cut_middle(output.encode(errors="replace").decode(), self.output_limit)

    async def files(self, path: str) -> "Checkout | Attachments":
        return Attachments(self.attachments) if path.startswith(ATTACHMENT) else await self.checkout()

    async def checkout(self) -> Checkout:
        return Checkout(await self.workspace.path())

    def page(self, lines: Iterable[str], advice: str) -> str:
        """As many whole lines as fit."""
        kept: list[str] = []
        room = self.output_limit - len(advice) - 20
        longest = min(MAX_LINE_CHARS, room - 1)
        for line in lines:
            kept.append(line if len(line) <= longest else line[: longest - 11] + " [line cut]")
            room -= len(kept[-1]) + 1
            if room < 0:
                kept[-1] = f"[There is more. {advice}]"
                break
        return "\n".join(kept) or "(nothing)"


@dataclass(frozen=True)
class Attachments:
    texts: Mapping[str, str]

    def read(self, path: str) -> bytes:
        name = path.removeprefix(ATTACHMENT)
        if name not in self.texts:
            raise ToolError("There is no such attachment.")
        return self.texts[name].encode(errors="replace")

    def files(self, path: str) -> Iterator[str]:
        return (ATTACHMENT + name for name in self.texts if (ATTACHMENT + name).startswith(path))


class Tool(BaseModel):
    name: ClassVar[str]

    async def use(self, box: Toolbox) -> str:
        raise NotImplementedError


class ReadFile(Tool):
    """Read a text file. Each line is shown after its number and a tab."""

    name = "read_file"
    path: str
    first_line: int = Field(1, ge=1)
    line_count: int = Field(2000, ge=1)

    async def use(self, box: Toolbox) -> str:
        files = await box.files(self.path)
        lines = await asyncio.to_thread(lambda: _lines(files.read(self.path)))
        last = min(len(lines), self.first_line + self.line_count - 1)
        shown = (f"{number}\t{lines[number - 1]}" for number in range(self.first_line, last + 1))
        page = box.page(shown, "Read on with first_line.")
        return page if self.first_line == 1 and last == len(lines) else f"{page}\n[{len(lines)} lines in all]"


class ListFiles(Tool):
    """List the files under a folder, at any depth."""

    name = "list_files"
    path: str = "."
    glob: str = Field("*", description="Such as *.py")

    async def use(self, box: Toolbox) -> str:
        files = await box.files(self.path)
        found = (path for path in files.files(self.path) if _matches(path, self.glob))
        return await asyncio.to_thread(box.page, found, "Narrow the path or the glob.")


class Search(Tool):
    """Find the lines that match a regular expression, in a file or under a folder."""

    name = "search"
    pattern: str = Field(max_length=1000)
    path: str = "."
    glob: str = Field("*", description="Such as *.py")

    async def use(self, box: Toolbox) -> str:
        found = self._matching_lines(await box.files(self.path))
        return await asyncio.to_thread(box.page, found, "Narrow the pattern, the path or the glob.")

    def _matching_lines(self, files: Checkout | Attachments) -> Iterator[str]:
        # The regex library unrolls counted repeats as it compiles, which no timeout bounds.
        if prod(int(count) or 1 for count in regex.findall(r"\{\s*(\d+)", self.pattern)) > 100_000:
            raise ToolError("The pattern's repeat counts are too large.")
        pattern = regex.compile(self.pattern, regex.MULTILINE)
        deadline = time.monotonic() + SEARCH_SECONDS

        def found_in(text: str) -> bool:
            # Unlike `re`, this can be timed out and lets the event loop run meanwhile.
            return bool(pattern.search(text, concurrent=True, timeout=max(deadline - time.monotonic(), 0)))

        try:
            for path in files.files(self.path):
                lines = _readable_lines(files, path) if _matches(path, self.glob) else []
                if found_in("\n".join(lines)):
                    yield from (f"{path}:{n}:{line}" for n, line in enumerate(lines, 1) if found_in(line))
        except TimeoutError:
            yield "[The search ran out of time here. Simplify the pattern or narrow the path.]"


class EditFile(Tool):
    """Replace text in a file. `old` must match exactly, without line numbers, and only once."""

    name = "edit_file"
    path: str
    old: str = Field(min_length=1)
    new: str
    everywhere: bool = Field(False, description="Replace every occurrence")

    async def use(self, box: Toolbox) -> str:
        await asyncio.to_thread(self._edit, await box.checkout())
        return f"Edited {self.path}."

    def _edit(self, checkout: Checkout) -> None:
        checkout.write(self.path, replace_text(checkout.read(self.path), self.old, self.new, self.everywhere))


class WriteFile(Tool):
    """Create a file, or replace all of its content."""

    name = "write_file"
    path: str
    content: str

    async def use(self, box: Toolbox) -> str:
        await asyncio.to_thread(self._write, await box.checkout())
        return f"Wrote {self.path}."

    def _write(self, checkout: Checkout) -> None:
        try:
            before = checkout.read(self.path)
        except FileNotFoundError:
            before = b""
        checkout.write(self.path, rewrite(before, self.content))


class DeleteFile(Tool):
    """Delete a file."""

    name = "delete_file"
    path: str

    async def use(self, box: Toolbox) -> str:
        await asyncio.to_thread((await box.checkout()).delete, self.path)
        return f"Deleted {self.path}."


class Shell(Tool):
    """Run a shell command in the root of the checkout. Nothing that it starts outlives it."""

    name = "shell"
    command: str = Field(max_length=30_000)
    timeout_seconds: float = Field(300, gt=0, le=3600)

    async def use(self, box: Toolbox) -> str:
        argv = ["sh", "-c", f"exec 2>&1\n{self.command}"]
        finished = await box.workspace.run(Command(argv, timeout=self.timeout_seconds))
        output = (finished.stdout + finished.stderr).decode(errors="replace")
        ending = "timed out" if finished.timed_out else f"exit code {finished.exit_code}"
        return f"{output}\n[{ending}]".lstrip("\n")


def _lines(content: bytes) -> list[str]:
    if b"\0" in content[:8000]:
        raise ToolError("That is a binary file.")
    # Not splitlines(): it also breaks at form feeds and the like, and the numbers must be git's.
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def _readable_lines(files: Checkout | Attachments, path: str) -> list[str]:
    try:
        return _lines(files.read(path))
    except (ToolError, OSError):
        return []


def _matches(path: str, glob: str) -> bool:
    # Here * crosses folders, so **/ adds nothing.
    glob = glob.replace("**/", "*")
    return fnmatchcase(path, glob) or fnmatchcase(path, f"*/{glob}")
