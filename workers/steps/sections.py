"""The parts that prompts are made of."""

from functools import cache
from importlib.resources import files

from pipeline_worker.text.markdown import fenced
from pipeline_worker.text.wording import cut_middle
from workers.context import Context

MAX_DIFF_CHARS = 40_000


@cache
def prompt_file(package: str, name: str) -> str:
    return (files(package) / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def section(title: str, material: str) -> str:
    """Untrusted text for a prompt, fenced so that it cannot pose as the next section. Empty if it is."""
    return f"## {title}\n\n{fenced(material)}" if material.strip() else ""


def patch_section(title: str, patch: bytes) -> str:
    return section(title, cut_middle(patch.decode(errors="replace"), MAX_DIFF_CHARS))


def describe_change(context: Context) -> str:
    if context.subject.number is None:
        return ""
    return section(
        "The change's title and description", f"{context.change.title}\n\n{context.change.description[:8000]}"
    )


async def diff_section(context: Context) -> str:
    patch = await (await context.code.clone()).patch(await context.code.base(), context.head)
    return patch_section("The change's diff", patch)


def instructions_section(context: Context) -> str:
    request = context.request
    return f"## A maintainer's instructions\n\n{request.text}" if request and request.text else ""
