"""Keeping text within a size."""

LEAST_MATERIAL = 1000


def cut_middle(text: str, limit: int) -> str:
    """At most `limit` characters: the start says what this is, and the end how it turned out."""
    if len(text) <= limit:
        return text
    notice = f"\n[... the middle of {len(text):,} characters is left out ...]\n"
    kept = max(0, limit - len(notice))
    return (text[: kept - kept // 2] + notice + text[len(text) - kept // 2 :])[:limit]


def fit_prompt(instructions: str, prompt: str, cap: int | None) -> str:
    """The material that fits under `cap` beside the instructions, which are never cut."""
    return prompt if cap is None else cut_middle(prompt, max(cap - len(instructions), LEAST_MATERIAL))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
