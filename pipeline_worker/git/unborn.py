"""A stand-in for the first commit of a repository that has none. It is built on, and never pushed."""

from pipeline_worker.git.clone import Clone

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_NOBODY = "pipeline-worker <> 0 +0000"
_COMMIT = f"tree {_EMPTY_TREE}\nauthor {_NOBODY}\ncommitter {_NOBODY}\n\nNo commit yet\n".encode()
NO_COMMIT = "0e5b4fcd6fbfd4e98488f9d2b433b7b51d68031a"
"""Its id, which is the same on every worker."""


async def make_unborn(clone: Clone) -> None:
    git = await clone.objects.having()
    for kind, content in (("tree", b""), ("commit", _COMMIT)):
        clone.objects.made(await git.line("hash-object", "-w", "-t", kind, "--stdin", stdin=content))
