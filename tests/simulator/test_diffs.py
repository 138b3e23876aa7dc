import asyncio
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline_worker.simulator.accounts import Account
from pipeline_worker.simulator.gitstore import GitStore

# Lines that look like parts of a patch, to tempt the parser.
STARTS = st.sampled_from(["", "+", "--- a/", "@@ -1 +1 @@", "diff --git ", "\\ ", "\r", "\f"])
FATES = st.sampled_from(["kept"] * 6 + ["added", "removed"])


async def real_diff(old, new):
    author = Account(1, "author", "author@example.com")
    with tempfile.TemporaryDirectory() as folder:
        git = GitStore(Path(folder), "main")
        first = await git.commit(author, "Old", [], {"file": "\n".join([*old, "end"])})
        second = await git.commit(author, "New", [first], {"file": "\n".join([*new, "end", "more"])})
        return await git.diff(first, second)


@settings(max_examples=25)
@given(st.lists(st.tuples(STARTS, FATES), min_size=10, max_size=40))
def test_every_line_is_followed_to_where_it_really_is(script):
    lines = [(f"{start}{number}", fate) for number, (start, fate) in enumerate(script)]
    old, new = ([text for text, fate in lines if fate != absent] for absent in ("added", "removed"))

    (file,) = asyncio.run(real_diff(old, new))

    expected = [new.index(text) + 1 if text in new else None for text in old]
    assert [file.follow(number + 1) for number in range(len(old))] == expected
    for number, text in enumerate(new, 1):
        if text not in old:
            assert file.find(number).old is None
