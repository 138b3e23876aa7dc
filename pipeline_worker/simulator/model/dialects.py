"""The same actions in each agent's own tools.

A call is made even when the turn does not offer its tool, as a disobedient model would make it.
"""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath
from shlex import quote

from pipeline_worker.simulator.model.exchange import Call, Json


class Dialect:
    """Does everything through codex's shell tool."""

    def run(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})

    def read(self, path: str) -> Call:
        return self.run(f"cat -- {quote(path)}")

    def write(self, path: str, content: str) -> list[Call]:
        folder = quote(str(PurePosixPath(path).parent))
        return [self.run(f"mkdir -p -- {folder} && printf %s {quote(content)} > {quote(path)}")]

    def delete(self, path: str) -> Call:
        return self.run(f"rm -- {quote(path)}")

    def answer(self, answer: Json) -> Call | str:
        return json.dumps(answer)


class Builtin(Dialect):
    def run(self, command: str) -> Call:
        return Call("shell", {"command": command})

    def read(self, path: str) -> Call:
        return Call("read_file", {"path": path})

    def write(self, path: str, content: str) -> list[Call]:
        return [Call("write_file", {"path": path, "content": content})]

    def delete(self, path: str) -> Call:
        return Call("delete_file", {"path": path})

    def answer(self, answer: Json) -> Call | str:
        return Call("give_answer", answer)


class Claude(Dialect):
    def run(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def read(self, path: str) -> Call:
        return Call("Read", {"file_path": path})

    def write(self, path: str, content: str) -> list[Call]:
        # It refuses to replace a file that it has not read.
        return [self.read(path), Call("Write", {"file_path": path, "content": content})]


class Pi(Dialect):
    def run(self, command: str) -> Call:
        return Call("bash", {"command": command})

    def read(self, path: str) -> Call:
        return Call("read", {"path": path})

    def write(self, path: str, content: str) -> list[Call]:
        return [Call("write", {"path": path, "content": content})]


class Copilot(Dialect):
    def run(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Run a command"})

    def read(self, path: str) -> Call:
        return Call("view", {"path": path})

    def write(self, path: str, content: str) -> list[Call]:
        # `create` refuses a file that exists, which the shell then replaces.
        return [Call("create", {"path": path, "file_text": content}), *super().write(path, content)]


def dialect_of(tools: Sequence[str]) -> Dialect:
    known = {"give_answer": Builtin, "Read": Claude, "read": Pi, "view": Copilot}
    return next((dialect() for tool, dialect in known.items() if tool in tools), Dialect())
