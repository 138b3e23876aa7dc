"""Whether a module that a check could not import is missing from the worker, or the code's own mistake."""

import os
import re

from pipeline_worker.sandbox import Checkout
from pipeline_worker.sandbox.project import SOURCE_SUFFIXES

_NO_MODULE = re.compile(
    r"(?:(?:ModuleNotFoundError|ImportError|python[\d.]*): |': )No module named '?([\w.]+)"
    r"|Cannot find (?:module|package) '([@\w][\w/.-]*)'"
)
_PYTHON_IMPORT = r"^[[:space:]]*(from +|import +(.*, *)?){name}([^[:alnum:]_]|$)"
_NODE_IMPORT = r"""(require|import|from)[ (]*['"]{name}['"/]"""
_NOT_SOURCE = tuple(f":(exclude)*{suffix}" for suffix in (*SOURCE_SUFFIXES, ".md", ".rst"))
_MOST_MODULES = 5


async def missing_dependency(workspace: Checkout, output: str) -> str:
    """The first module that the worker may be to blame for, if any."""
    for python, node in list(dict.fromkeys(_NO_MODULE.findall(output)))[:_MOST_MODULES]:
        package, dot, _ = python.partition(".")
        root = await workspace.path()
        if dot and any(os.path.lexists(root / place / package) for place in ("", "src")):
            continue
        if not await _is_mistake(workspace, package or node, _PYTHON_IMPORT if python else _NODE_IMPORT):
            return str(python or node)[:100]
    return ""


async def _is_mistake(workspace: Checkout, name: str, import_line: str) -> bool:
    """The change or our patch broke this import, and no manifest or CI definition could supply the module.

    In doubt it is not: CI then decides, whereas a false failure would hold a good patch back.
    """
    clone, base, files = workspace.clone, workspace.baseline, await workspace.snapshot()
    if base is None or not await workspace.is_set_up():
        return False
    git = await clone.objects.having(base, files)

    async def found(tree: str, *pattern: str, paths: tuple[str, ...] = ()) -> bool:
        globs = {"GIT_LITERAL_PATHSPECS": "0"}
        return bool(await git.run("grep", "-lI", *pattern, tree, "--", *paths, env=globs, ok=(0, 1)))

    imported = ("-E", "-e", import_line.format(name=name.replace(".", r"\.")))
    if not await found(files, *imported):
        return False
    own = re.compile(rf"(^|/){re.escape(name)}(\.py|/__init__\.py)$")
    had, has = [any(map(own.search, await clone.files(tree))) for tree in (base, files)]
    if had and not has:
        return True
    return not (has or await found(base, *imported) or await found(files, "-iwFe", name, paths=_NOT_SOURCE))
