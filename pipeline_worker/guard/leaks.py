"""Secrets that a patch would publish."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate

from pipeline_worker.guard.patch import FilePatch, Patch
from pipeline_worker.guard.verdict import Finding
from pipeline_worker.text.secrets import KNOWN, locate_secrets


def leaks(patch: Patch, secrets: Collection[str]) -> Iterator[Finding]:
    """A token's shape that the patch only moves is no leak, but one of `secrets` always is."""
    removed = "\n".join(text for file in patch.files for _, text in _content(file, "-"))
    moved = {removed[start:end] for start, end, _ in locate_secrets(removed)}
    places: list[tuple[str, int | None]] = [("(message)", None)]
    texts = [patch.message]
    for file in patch.files:
        whole = (file.new_path or "", (file.binary or b"").decode(errors="replace"))
        for line, text in (*((None, text) for text in whole), *_content(file, "+")):
            places.append((file.path, line))
            texts.append(text)
    added = "\n".join(texts)
    ends = list(accumulate(len(text) + 1 for text in texts))
    for start, end, kind in locate_secrets(added, secrets):
        if kind == KNOWN or added[start:end] not in moved:
            yield Finding("secret", *places[bisect_right(ends, start)], f"Adds a secret ({kind})")


def _content(file: FilePatch, sign: str) -> Iterator[tuple[int, str]]:
    for hunk in file.hunks:
        number = hunk.new_start
        for line in hunk.lines:
            if line[0] == sign:
                yield number, line[1:]
            number += line[0] != "-"
