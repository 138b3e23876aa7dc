"""Reading a comment as a command to the bot."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from pipeline_worker.model import User, Value
from pipeline_worker.text.layout import blocks, find_code, unix_lines


class Verb(NamedTuple):
    takes_text: bool = False
    """Without it the verb must stand alone, so that "merge these two functions" never merges."""
    flags: tuple[str, ...] = ()
    objects: str = ""
    """A pattern for words that may follow and change nothing."""
    risky: bool = False
    """It acts in a way that is hard to undo, so any doubt keeps it from running."""


THE_CHANGE = r"it|this|(?:this|the) (?:pr|mr|pull request|merge request|change)"
THE_PATCH = r"it|this|(?:this|the|that) (?:patch|fix)"
VERBS = {
    "fix ci": Verb(takes_text=True),
    "fix": Verb(takes_text=True, flags=("--include-own",)),
    "review": Verb(takes_text=True, objects=f"(?:(?:{THE_CHANGE}) )?again|{THE_CHANGE}"),
    "apply": Verb(objects=THE_PATCH, risky=True),
    "allow": Verb(objects=THE_PATCH, risky=True),
    "update": Verb(objects="(?:this|the) branch", risky=True),
    "merge": Verb(objects=THE_CHANGE, risky=True),
    "continue": Verb(risky=True),
    "stop": Verb(objects="it", risky=True),
    "why": Verb(),
    "help": Verb(objects="me"),
}
ASK: Literal["ask"] = "ask"
TYPO: Literal["typo"] = "typo"

OPENERS = (
    r"hi|hey|hello|hiya|yo|dear|there|good (?:morning|afternoon|evening)|ok|okay|alright|yes|yep|sure|so|and|"
    r"also|now|then|please|pls|plz|kindly|lgtm|looks good(?: to me)?|great|nice|good catch|sorry|oops"
)
THANKS = r"thanks?(?: you)?(?: a lot| so much| very much)?|many thanks|thx|ty|cheers"
EMOJI = r":[\w+-]+:"
GREETING = re.compile(rf"(?:\b(?:{OPENERS}|(?P<thanks>{THANKS}))\b|{EMOJI}|@[\w-]+|\W)*+", re.IGNORECASE)
REQUEST = re.compile(
    r"(?:[\s,:;.!*_/\u2013\u2014-]|(?:hi|hey|hello|ok|okay|yes|please|pls|plz|kindly|now|just|also"
    r"|go ahead and|(?P<polite>(?:can|could|would|will) you))\b)*+",
    re.IGNORECASE,
)
COURTESY = re.compile(rf"(?:{EMOJI}|\b(?:please|pls|plz|now|for me|{THANKS})\b|[\W_])*+", re.IGNORECASE)
# What follows a handle or a verb when the sentence is about it, and not addressed to the bot.
SPOKEN_OF = re.compile(
    r"\s+(?:was|wasn't|is|isn't|has|hasn't|had|did|didn't|does|doesn't|seems|seemed|looks|looked|worked|works|"
    r"failed(?=\W*$)|broke|said|says|thinks|found|fixed|pushed|reviewed|missed|keeps|will|should|can't)\b",
    re.IGNORECASE,
)
QUESTION = re.compile(r"\s+\w+\s+(?:this|that|it|there|these|those|we|i|you)\b", re.IGNORECASE)
FLAG = re.compile(r"(?<!\S)(?:--|[\u2013\u2014])([A-Za-z][\w-]*)[,.!]?(?!\S)")
HIDDEN_HTML = re.compile(
    r"<!--.*?(?:-->|\Z)|<(blockquote|pre|code|kbd|del|s)\b.*?(?:</\1>|\Z)|^>>>[ \t]*$.*?(?:^>>>[ \t]*$|\Z)"
    r"|~~[^~\n]+~~",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
COMMENT_HTML = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
MASK = "\0"
LONGEST = 65_536


class Command(Value):
    verb: str
    """A key of `VERBS`, `ask` for a plain question, or `typo` for a near miss."""
    text: str = ""
    """The instructions, the question, or for `typo` what was probably meant."""
    flags: tuple[str, ...] = ()


def parse_command(body: str, names: Collection[str]) -> Command | None:
    """The first command in `body` that is addressed to one of `names`; failing that, the first question."""
    handles = "|".join(re.escape(name.lstrip("@").removesuffix("[bot]")) for name in names if name)
    mention = re.compile(rf"(?<![^\W_]|[/\\])@(?:{handles})(?:\[bot\])?+(?![^\W_]|[-_./]+\w)", re.IGNORECASE)
    if not handles or not mention.search(body):
        return None
    text = unix_lines(body[:LONGEST]).removeprefix("\ufeff")
    commands = list(_commands(text, mention))
    return min(commands, key=lambda command: command.verb not in VERBS, default=None)


def _commands(text: str, mention: re.Pattern[str]) -> Iterator[Command]:
    spoken = _mask(text)
    for match, _ in zip(mention.finditer(spoken), range(20), strict=False):
        line = spoken[spoken.rfind("\n", 0, match.start()) + 1 : match.start()]
        before = re.split(r"(?<!\be\.g)(?<!\bi\.e)[.!?]\s", line)[-1]
        greeting = GREETING.fullmatch(before)
        rest = COMMENT_HTML.sub("", text[match.end() :])
        if not greeting or re.search(f"[{MASK}\"'“\u2018«(|]|\\[ \\]", before):
            continue
        if (SPOKEN_OF.match(rest) and "?" not in rest and not QUESTION.match(rest)) or rest[:1] in (
            "'",
            "\u2019",
        ):
            continue
        command = _read(rest)
        # "Thanks @bot" and "@someone @bot" ask for nothing unless they go on to say what.
        aside = greeting["thanks"] or "@" in before or (before != line and not rest.strip(" \n.!"))
        if command and (not aside or command.verb in VERBS.keys() - {"help"} or "?" in rest):
            yield command


def _mask(text: str) -> str:
    """`text` with its quotes, code and comments blanked out, character for character."""
    lines = text.split("\n")
    for token in blocks(text):
        if token.map and token.type in ("blockquote_open", "fence", "code_block"):
            first, last = token.map
            lines[first:last] = [MASK * len(line) for line in lines[first:last]]
    characters = list("\n".join(lines))
    for code in find_code(text):
        characters[code.start : code.end] = MASK * (code.end - code.start)
    return HIDDEN_HTML.sub(lambda match: MASK * len(match[0]), "".join(characters))


def _read(rest: str) -> Command | None:
    request = REQUEST.match(rest)
    assert request
    words = rest[request.end() :].strip()
    question = Command(ASK, rest.strip().lstrip(",:;*_\u2013\u2014- \n"))
    if COURTESY.fullmatch(words) or GREETING.fullmatch(words):
        return None if re.search(r"[^\s?.!,:]", words) else Command("help")
    for name, verb in VERBS.items():
        spelled = name.replace(" ", r"[ \t\xa0_-]*(?:the\s+)?")
        if match := re.match(rf"{spelled}(?![^\W_]|[-/.'\u2019_]\w)", words, re.IGNORECASE):
            after = words[match.end() :]
            if verb.takes_text:
                return _with_text(name, after)
            unsure = verb.risky and "?" in after and not request["polite"]
            return Command(name) if _says_nothing(after, verb) and not unsure else question
    return _near_miss(words) or question


def _says_nothing(after: str, verb: Verb) -> bool:
    words = re.sub(rf"\A(?:{verb.objects})\b", "", " ".join(after.split()), flags=re.IGNORECASE)
    return COURTESY.fullmatch(words) is not None


def _with_text(name: str, after: str) -> Command | None:
    if SPOKEN_OF.match(after.partition("\n")[0]):
        return None
    verb = VERBS[name]
    flags: list[str] = []
    for match in list(FLAG.finditer(after.partition("\n")[0]))[::-1]:
        flag = "--" + match[1].lower().replace("_", "-")
        if flag in verb.flags:
            flags.append(flag)
            after = after[: match.start()] + after[match.end() :].lstrip(" ")
        elif meant := _closest(flag, verb.flags):
            return Command(TYPO, f"{name} {meant}")
    text = (
        ""
        if _says_nothing(after, verb)
        else re.sub(r"\A[*_]*(?:[\s,:;.!]+(?:[\u2013\u2014-] )?)?", "", after, count=1)
    )
    return Command(name, text.strip(), tuple(sorted(set(flags))))


def _near_miss(words: str) -> Command | None:
    first, *others = re.findall(r"[^\W_]+", words[:200].lower()) or [""]
    alone = COURTESY.fullmatch(FLAG.sub("", words[len(first) :]))
    if others[:1] == ["ci"] and _closest(first, ["fix"]):
        return Command(TYPO, "fix ci")
    # In a longer sentence only a slip of the fingers counts: "six tests fail" is not a near miss.
    candidates = [
        name for name, verb in VERBS.items() if alone or (verb.takes_text and sorted(name) == sorted(first))
    ]
    meant = _closest(first, candidates)
    return Command(TYPO, meant) if meant else None


def _closest(word: str, candidates: Collection[str]) -> str | None:
    def likeness(name: str) -> float:
        return 1 if sorted(name) == sorted(word) else SequenceMatcher(None, word, name).ratio()

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) >= (0.66 if len(best) == 3 else 0.74) else None


def names_of(us: User) -> set[str]:
    """What people may call the bot."""
    return {"pipeline-worker", us.login.removesuffix("[bot]")}
