"""The manual's links lead somewhere, and its examples load."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from pipeline_worker.settings.load import load_settings
from tests.workflows.files import load
from workers.tasks.taskfile import read_task_file

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
READ_ELSEWHERE = {".pipeline-worker.yml", "my-values.yaml"}


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    inline = (child for token in parsed(page) for child in token.children or ())
    return [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    tokens = parsed(page)
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def examples(language):
    blocks = (token for page in PAGES for token in parsed(page))
    return [block.content for block in blocks if block.type == "fence" and block.info == language]


def test_every_relative_link_and_anchor_resolves():
    known = {page: anchors(page) for page in PAGES}

    def resolves(page, link):
        url = urlsplit(link)
        target = (page.parent / url.path).resolve() if url.path else page
        return url.scheme or (url.fragment in known.get(target, ()) if url.fragment else target.exists())

    found = [(page, link) for page in PAGES for link in links(page)]

    assert len(found) > 100
    assert [f"{page.name}: {link}" for page, link in found if not resolves(page, link)] == []


def test_every_yaml_example_names_its_file_and_loads(tmp_path):
    loaded = set()
    for text in examples("yaml"):
        named = re.match(r"# (\S+\.ya?ml)", text)
        assert named, f"begin this with a comment that names its file:\n{text}"
        file = Path(named[1])
        if file.name == "config.yml":
            load_settings(environment={"XDG_CONFIG_HOME": str(tmp_path)}, saved=text.encode())
        elif file.parent.name == "workflows":
            load(text, file.stem)
        elif file.name not in READ_ELSEWHERE:
            read_task_file(text.encode(), file.name)
        loaded.add(file.name)

    assert loaded > {"config.yml", "plan.yml", "planned.yml"}


def test_every_example_of_variables_loads(tmp_path):
    exports = [re.findall(r"(?m)^export .*\n", text) for text in examples("sh")]

    assert any(exports)
    for lines in filter(None, exports):
        (tmp_path / "env").write_text("".join(lines))
        load_settings(tmp_path / "env", environment={"XDG_CONFIG_HOME": str(tmp_path)})
