"""Putting text together, for people and for agents alike."""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def cut_middle(text: str, limit: int) -> str:
    """At most `limit` characters: the start says what this is, and the end how it turned out."""
    if len(text) <= limit:
        return text
    notice = f"\n[... the middle of {len(text):,} characters is left out ...]\n"
    kept = max(0, limit - len(notice))
    return (text[: kept - kept // 2] + notice + text[len(text) - kept // 2 :])[:limit]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
