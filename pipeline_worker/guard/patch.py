"""Reading a patch: git's format, alone or in mail, and plain unified diffs. Doubt is an error."""

import base64
import codecs
import re
import zlib
from dataclasses import dataclass, field

from pipeline_worker.errors import BadInput

LARGEST = 64 * 2**20
HUNK = re.compile(r"@@ -(\d{1,10})(?:,(\d{1,10}))? \+(\d{1,10})(?:,(\d{1,10}))? @@ ?(.*)")
GIT_HEADER = re.compile(
    r"(old mode|new mode|deleted file mode|new file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index"
    r"|index|---|\+\+\+) (.*)"
)
QUOTED = r'"(?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*+"'
MESSAGE = re.compile(r"From [0-9a-f]{40}|commit [0-9a-f]{7}|-- ?$")
COLOURED = "it has colour codes. Make the patch with --no-color"
UNREADABLE = {
    r"diff --(?:cc|combined) ": "a merge's combined diff cannot be read. Diff against one parent",
    r"Only in .+: ": "a file is named without its content. Make the patch with diff -ruN",
    r"(?i:Content-Transfer-Encoding: (?:quoted-printable|base64))": "the mail is encoded. Save it as text",
    r"\x1b\[": COLOURED,
    r"\*{15}$": "a context diff cannot be read. Make the patch with diff -u",
    r"@@ -\d": "this hunk has no file header. Make the patch again with git diff",
}
ANY_UNREADABLE = re.compile("|".join(f"({start})" for start in UNREADABLE))


@dataclass
class Hunk:
    old_start: int
    new_start: int
    heading: str
    """The nearest unindented line above, which git repeats after the `@@`."""
    lines: list[str] = field(default_factory=list)
    """Each starts with `+`, `-` or a space."""


@dataclass
class FilePatch:
    old_path: str | None
    """None for a new file or a copy."""
    new_path: str | None
    """None for a deleted file."""
    old_mode: str = ""
    new_mode: str = ""
    other_paths: tuple[str, ...] = ()
    """What else a tool applying the patch might take the path to be."""
    binary: bytes | None = None
    """For a binary change, whatever new bytes the patch carries."""
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


@dataclass
class Patch:
    files: list[FilePatch]
    message: str
    """Everything around the diffs, such as a mail's text."""


def parse_patch(patch: bytes) -> Patch:
    if len(patch) > LARGEST:
        raise BadInput(f"The patch is over {LARGEST >> 20} MB. Split it, or leave generated files out.")
    if b"\r" in patch and b"\n" not in patch:
        raise BadInput("The patch's lines end in CR alone. Save it with LF or CRLF line ends.")
    parsed = _Reader(patch.decode("utf-8-sig", errors="replace")).read()
    if not parsed.files:
        raise BadInput("No diff found. Give the output of git diff or diff -u, saved as UTF-8.")
    return parsed


class _Reader:
    def __init__(self, text: str) -> None:
        self.lines = [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")]
        self.at = 0
        self.room = LARGEST

    def read(self) -> Patch:
        files: list[FilePatch] = []
        message: list[str] = []
        in_message = True
        while self.at < len(self.lines):
            if file := self._file():
                files.append(file)
                in_message = False
                continue
            line = self._take()
            if unreadable := ANY_UNREADABLE.match(line):
                raise self._bad(list(UNREADABLE.values())[(unreadable.lastindex or 1) - 1])
            in_message = in_message or bool(MESSAGE.match(line))
            if not in_message and line.startswith(("+", "-", "@@")):
                raise self._bad("this line is outside any hunk. Make the patch again with git diff")
            message.append(line)
        return Patch(files, "\n".join(message))

    def _peek(self, ahead: int = 0) -> str:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else ""

    def _take(self) -> str:
        if self.at == len(self.lines):
            raise self._bad("the patch is cut short. Give the whole of it")
        self.at += 1
        return self.lines[self.at - 1]

    def _bad(self, problem: str) -> BadInput:
        return BadInput(f"Line {self.at} of the patch: {problem}.")

    def _file(self) -> FilePatch | None:
        line = self._peek()
        if line.startswith("diff --git "):
            return self._git_file()
        if line.startswith("--- ") and self._peek(1).startswith("+++ "):
            file = _plain_file(self._name(self._take()[4:]), self._name(self._take()[4:]))
            return self._with_hunks(file)
        if line.startswith("Binary files ") and line.endswith(" differ"):
            old, _, new = self._take()[13:-7].partition(" and ")
            file = _plain_file(old, new)
            file.binary = b""
            return file
        return None

    def _git_file(self) -> FilePatch:
        names = self._take().removeprefix("diff --git ").rstrip()
        header: dict[str, str] = {}
        while match := GIT_HEADER.match(self._peek()):
            header[match[1]] = match[2].rstrip()
            self.at += 1
        file = self._git_paths(names, header)
        mode = header.get("index", "").partition(" ")[2]
        file.old_mode = header.get("old mode") or header.get("deleted file mode") or mode
        file.new_mode = header.get("new mode") or header.get("new file mode") or mode
        if "new file mode" in header or "copy to" in header or header.get("---") == "/dev/null":
            file.old_path = None
        elif "deleted file mode" in header or header.get("+++") == "/dev/null":
            file.new_path = None
        if "+++" in header:
            return self._with_hunks(file)
        if self._peek().startswith(("GIT binary patch", "Binary files ")):
            file.binary = self._binary() if self._take().startswith("GIT") else b""
        elif not header.keys() & {"new mode", "new file mode", "deleted file mode", "rename to", "copy to"}:
            raise self._bad("a file is named but its change is missing. Give the whole patch")
        return file

    def _git_paths(self, names: str, header: dict[str, str]) -> FilePatch:
        source = header.get("rename from") or header.get("copy from")
        target = header.get("rename to") or header.get("copy to")
        if source and target:
            file = FilePatch(self._name(source), self._name(target))
        else:
            # Both names are the same file's, so spaces in them leave no doubt where the second starts.
            halves = names[: len(names) // 2], names[len(names) // 2 + 1 :]
            old, new = header.get("---", halves[0]), header.get("+++", halves[1])
            file = _plain_file(self._name(old), self._name(new))
        stated = ((header.get("---"), file.old_path), (header.get("+++"), file.new_path))
        if source and any(name and not f"/{self._name(name)}".endswith(f"/{path}") for name, path in stated):
            raise self._bad("the headers name different files. Make the patch again with git diff")
        if not file.path:
            raise self._bad("the file has no name. Make the patch again with git diff")
        return file

    def _name(self, text: str) -> str:
        if not text.startswith('"'):
            return re.split(r"\t| \d{4}-\d\d-\d\d \d\d:", text)[0].rstrip()
        quoted = re.match(QUOTED, text)
        if not quoted:
            raise self._bad("a file name is badly quoted. Make the patch again with git diff")
        return (
            codecs.decode(quoted[0][1:-1].encode(), "unicode_escape")
            .encode("latin-1")
            .decode(errors="replace")
        )

    def _with_hunks(self, file: FilePatch) -> FilePatch:
        while match := HUNK.match(self._peek()):
            self.at += 1
            file.hunks.append(self._hunk(match))
        if not file.hunks or not file.path:
            raise self._bad("a file header needs a name and a hunk after it. Give the whole patch")
        return file

    def _hunk(self, header: re.Match[str]) -> Hunk:
        hunk = Hunk(int(header[1]), int(header[3]), header[5])
        old, new = int(header[2] or 1), int(header[4] or 1)
        while old or new or self._peek().startswith("\\"):
            # Editors and mail programs trim the space that marks an empty line of context.
            line = self._take() or " "
            if line[0] == "\\":
                continue
            if line[0] == "\x1b":
                raise self._bad(COLOURED)
            old -= line[0] != "+"
            new -= line[0] != "-"
            if line[0] not in "+- " or old < 0 or new < 0:
                raise self._bad(
                    "the hunk does not have the lines that its header counts. Make the patch again"
                )
            hunk.lines.append(line.replace("\ufeff", ""))
        return hunk

    def _binary(self) -> bytes:
        """The new content, or the delta that holds its new parts. The reverse patch after it is skipped."""
        parts = []
        while re.fullmatch(r"(?:literal|delta) \d+", self._peek()):
            self.at += 1
            lines = []
            while self._peek():
                lines.append(self._take()[1:])
            self.at = min(self.at + 1, len(self.lines))
            parts.append("".join(lines))
        inflater = zlib.decompressobj()
        try:
            content = inflater.decompress(base64.b85decode(parts[0]), self.room + 1)
        except (IndexError, ValueError, zlib.error):
            raise self._bad(
                "the binary data is damaged. Make the patch again with git diff --binary"
            ) from None
        self.room -= len(content)
        if self.room < 0 or not inflater.eof:
            raise self._bad(f"the binary data is cut short, or over {LARGEST >> 20} MB in all")
        return content


def _plain_file(old: str, new: str) -> FilePatch:
    """Names such as a/x and b/x, before/x and after/x, x.orig and x, or x and /dev/null."""
    names = [name.removeprefix("./") for name in (old, new) if name != "/dev/null"] or [""]
    tails = [name.split("/", 1)[-1] for name in names]
    prefixed = all(re.match(r"(?:[abciow12]|old|new)/", name) for name in names) and len(set(names)) == len(
        names
    )
    if prefixed or (len(set(names)) == 2 and tails[0] == tails[1]):
        names = tails
    path = names[0] if names[-1].startswith(names[0]) else names[-1]
    return FilePatch(
        None if old == "/dev/null" else path,
        None if new == "/dev/null" else path,
        other_paths=(*names, *tails),
    )
