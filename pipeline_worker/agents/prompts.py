"""Keeping a prompt within a size."""

from pipeline_worker.text.wording import cut_middle

LEAST_MATERIAL = 1000


def fit_prompt(instructions: str, prompt: str, cap: int | None) -> str:
    """The material that fits under `cap` beside the instructions, which are never cut."""
    return prompt if cap is None else cut_middle(prompt, max(cap - len(instructions), LEAST_MATERIAL))
