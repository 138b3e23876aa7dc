"""Reading a comment as a command to the bot."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from pipeline_worker.model import User, Value
from pipeline_worker.text.layout import blocks, unix_lines


class Verb(NamedTuple):
    takes_text: bool = False
    """Without it the verb must stand alone, so that "merge these two functions" never merges."""
    flags: tuple[str, ...] = ()
    objects: str = ""
    """A pattern for words that may follow and change nothing."""
    risky: bool = False
    """It acts in a way that is hard to undo, so any doubt keeps it from running."""
    shape: str = ""
    """For a word that also begins ordinary sentences: the pattern that its text must have."""
    issues_only: bool = False
    """Elsewhere it is an ordinary word."""


THE_CHANGE = r"(?:this|the) (?:pr|mr|pull request|merge request|change)|it|this"
THE_PATCH = r"(?:this|the|that) (?:patch|fix)|it|this"
# Tried in order, so a verb comes before any that it starts with.
VERBS = {
    "fix ci": Verb(takes_text=True),
    "fix": Verb(takes_text=True, flags=("--include-own",)),
    "review": Verb(takes_text=True, objects=f"(?:(?:{THE_CHANGE}) )?again|{THE_CHANGE}"),
    "apply": Verb(objects=THE_PATCH, risky=True),
    "allow": Verb(objects=THE_PATCH, risky=True),
    "update": Verb(objects="(?:this|the) branch", risky=True),
    "merge": Verb(objects=THE_CHANGE, risky=True),
    "implement": Verb(takes_text=True, objects="(?:this|the) issue|it|this"),
    "pipeline": Verb(takes_text=True, flags=("--launch",), issues_only=True),
    "run": Verb(takes_text=True, shape=r"(?!(?:it|this|that|again)\b\W*\Z)\S+(?:\s+[\w-]+=.*)?|"),
    "memory": Verb(takes_text=True, shape=r"(?:(?:list|add|edit|remove)\b.*)?"),
    "approve": Verb(objects="it|this|(?:this|the) (?:plan|stage|result)", risky=True),
    "deny": Verb(takes_text=True, risky=True),
    "authorize-oversized": Verb(takes_text=True, risky=True),
    "add-review-rounds": Verb(takes_text=True, risky=True),
    "add-agent-runs": Verb(takes_text=True, risky=True),
    "continue": Verb(risky=True),
    "abandon": Verb(objects="it|this|(?:this|the) pipeline", risky=True),
    "stop": Verb(objects="it", risky=True),
    "why": Verb(),
    "help": Verb(objects="me"),
}


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


PLEASE = r"please|pls|plz|kindly|now"
HELLO = r"hi|hey|hello|ok|okay|yes"
POLITE = _words(r"(?:can|could|would|will) you")
THANKS = _words(r"thanks?(?: you)?(?: a lot| so much| very much)?|many thanks|thx|ty|cheers")
OPENERS = (
    rf"{HELLO}|{PLEASE}|{POLITE.pattern}|{THANKS.pattern}|dear|there|good (?:morning|afternoon|evening)|"
    r"alright|yep|sure|so|and|also|lgtm|looks good(?: to me)?|great|nice|good catch|sorry|oops"
)
FRIENDLY = r":(?:\+1|thumbsup|rocket|pray|tada|shipit|smile|heart|white_check_mark):|[👍🚀🙏🎉🙂😊❤✅🏻-🏿]"
DASHES = "\u2013\u2014"
APOSTROPHES = "'\u2019"
GREETING = _words(rf"(?>(?:\b(?:{OPENERS})\b|:[\w+-]+:|@[\w-]+|\W)*)")
REQUEST = _words(
    rf"(?>(?:[\s,:;.!*_/{DASHES}-]|(?:{HELLO}|{PLEASE}|{POLITE.pattern}|just|also|go ahead and)\b)*)"
)
COURTESY = _words(
    rf"(?>(?:{FRIENDLY}|\b(?:{PLEASE}|for me|{THANKS.pattern})\b|[\s,:;.!?*_)\ufe0f{DASHES}-])*)"
)
HEDGE = _words(
    rf"\b(?:but|only|if|when|once|after|before|until|unless|wait|later|not|never|think|say|type|e\.g)\b"
    rf"|n[{APOSTROPHES}]t\b"
)
# What follows a handle or a verb when the sentence is about it, and not addressed to the bot.
SPOKEN_OF = _words(
    rf"[{APOSTROPHES}]| +(?:(?:was|is|has|had|did|does|ca)(?:n.t)?|(?:seem|look|work)(?:s|ed)|failed(?=\W*$)"
    r"|broke|said|says|thinks|found|fixed|pushed|reviewed|missed|keeps|will|should|command)\b"
)
QUESTION = _words(r" +(?:does\b|\w+ (?:this|that|it|there|these|those|we|i|you)\b)|.*\?")
QUOTING = re.compile(r"""[\0(|«>]|(?<!\w)["'“\u2018]|\[ \]""")
FLAG = re.compile(rf"(?<!\S)(?:--|[{DASHES}])([A-Za-z][\w-]*)[,.!]?(?!\S) *")

HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
GITLAB_QUOTE = re.compile(r"^>>>[ \t]*$.*?(?:^>>>[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
NOT_SPOKEN = re.compile(
    rf"(?<![`\\])(`++)(?:(?!\n\n).)+?(?<!`)\1(?!`)|{HTML_COMMENT.pattern}|~~[^~\n]+~~"
    r"|<(blockquote|pre|code|kbd|del|s)[ >].*?(?:</\2>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
CONTROL_PREFIX = re.compile(r"(?im)^( {0,3})/orchestrator(?=[ \t])")
LONGEST = 65_536
"""The characters of a comment that are read: all that GitHub allows."""
MOST_MENTIONS = 20


class Command(Value):
    verb: str
    """A key of `VERBS`, `ask` for a plain question, or `typo` for a near miss."""
    text: str = ""
    """The instructions, the question, or for `typo` what was probably meant."""
    flags: tuple[str, ...] = ()


def names_of(us: User) -> set[str]:
    """What people may call the bot."""
    return {"pipeline-worker", us.login.removesuffix("[bot]")}


def mentions_us(text: str, us: User) -> bool:
    """A quick test, which lets through more than `parse_command` does."""
    handles = ["/orchestrator", *(f"@{name}" for name in names_of(us))]
    return any(handle.casefold() in text.casefold() for handle in handles)


def parse_command(body: str, names: Collection[str], *, on_issue: bool = False) -> Command | None:
    """The first command in `body` that is addressed to one of `names`; failing that, the first question."""
    mention, text = _mention(names), _cleaned(body)
    if not mention.search(text):
        return None
    commands = _commands(text, mention, on_issue)
    return min(commands, key=lambda command: command.verb not in VERBS, default=None)


def preamble(body: str, names: Collection[str]) -> str:
    """What a comment says before it turns to the bot, unless that is only a greeting."""
    text = _cleaned(body)
    match = _mention(names).search(_mask(text))
    before = HTML_COMMENT.sub("", text[: match.start()]).strip() if match else ""
    return "" if GREETING.fullmatch(before) else before


def _mention(names: Collection[str]) -> re.Pattern[str]:
    handles = "|".join(re.escape(name.lstrip("@").removesuffix("[bot]")) for name in names if name) or "(?!)"
    return _words(rf"(?<![^\W_]|[/\\])@(?:{handles})(?>(?:\[bot\])?)(?![^\W_]|[-_./]+\w)")


def _cleaned(body: str) -> str:
    return CONTROL_PREFIX.sub(r"\1@pipeline-worker", unix_lines(body[:LONGEST]).removeprefix("\ufeff"))


def _commands(text: str, mention: re.Pattern[str], on_issue: bool) -> Iterator[Command]:
    spoken = _mask(text)
    for match in islice(mention.finditer(spoken), MOST_MENTIONS):
        above, _, line = spoken[: match.start()].rpartition("\n")
        rest = HTML_COMMENT.sub("", text[match.end() :])
        if SPOKEN_OF.match(rest) and not QUESTION.match(rest):
            continue
        if line.rstrip().endswith(("?", ",")) and "?" in line + rest and COURTESY.fullmatch(rest):
            # "Why does this fail, @bot?"
            yield Command("ask", text[match.start() - len(line) : match.start()].strip(" ,?") + "?")
        elif not REQUEST.sub("", rest, count=1).strip("?"):
            # The bare handle asks what the bot can do, unless the comment is about something else.
            if GREETING.fullmatch(above + line) and not re.search(
                f"{THANKS.pattern}|[@\0]", above + line, re.I
            ):
                yield Command("help")
        elif (command := _read(rest, on_issue)) and _addressed(command, above, line):
            yield command


def _addressed(command: Command, above: str, line: str) -> bool:
    """Whether what comes before the handle lets the words after it count."""
    lead = re.split(r"(?<!\be\.g)(?<!\bi\.e)[.!?]\s", line)[-1]
    verb = VERBS.get(command.verb)
    risky = verb is not None and verb.risky
    quoted_as_example = risky and re.search(r"(?<!\S)\w+:\Z", above.rstrip()[-100:])
    if QUOTING.search(lead) or quoted_as_example:
        return False
    # "Thanks @bot" and "@someone @bot" ask for nothing unless they go on to say what.
    explicit = verb is not None or "?" in command.text
    if GREETING.fullmatch(lead):
        return explicit or not (THANKS.search(lead) or "@" in lead)
    return explicit and not risky and lead.rstrip().endswith(",") and not HEDGE.search(lead)


def _mask(text: str) -> str:
    """`text` with its quotes, code and comments blanked out, character for character."""

    def blank(match: re.Match[str]) -> str:
        return "\0" * len(match[0])

    lines = text.split("\n")
    quoted = GITLAB_QUOTE.sub(lambda match: re.sub(".+", blank, match[0]), text).split("\n")
    for token in blocks(text):
        if token.map and token.type in ("blockquote_open", "fence", "code_block"):
            first, last = token.map
            quoted[first:last] = ["\0" * len(line) for line in lines[first:last]]
    return NOT_SPOKEN.sub(blank, "\n".join(quoted))


def _read(rest: str, on_issue: bool) -> Command | None:
    """What the words after the handle ask for."""
    words = REQUEST.sub("", rest, count=1).strip()
    if GREETING.fullmatch(words) or COURTESY.fullmatch(words):
        return None
    question = Command("ask", rest.strip().lstrip(f",:;*_ \n{DASHES}-"))
    for name, verb in VERBS.items():
        spelled = re.sub("[ -]", lambda _: r"[ \t\xa0_-]*(?:the\s+)?", name)
        if match := _words(rf"{spelled}(?![^\W_]|[-/._{APOSTROPHES}]\w)").match(words):
            after = words[match.end() :]
            if verb.issues_only and not on_issue:
                return question
            if verb.takes_text:
                command = _with_text(name, after)
                fits = command and re.fullmatch(verb.shape or ".*", command.text, re.I | re.S)
                return command if fits or not verb.shape else question
            unsure = verb.risky and "?" in after and not POLITE.search(rest)
            return Command(name) if _stands_alone(name, after) and not unsure else question
    return _near_miss(words) or question


def _stands_alone(name: str, after: str) -> bool:
    """A later paragraph may give a reason or quote a mail, but not take the command back."""
    paragraph, *later = re.split(r"\n[ \t]*\n", after, maxsplit=1)
    said_later = re.sub(r"(?m)^>.*", "", "".join(later))
    return _says_nothing(paragraph, VERBS[name]) and (name == "stop" or not HEDGE.search(said_later))


def _says_nothing(after: str, verb: Verb) -> bool:
    words = _words(rf"\A(?:{verb.objects})\b").sub("", " ".join(after.split()))
    return COURTESY.fullmatch(words) is not None


def _with_text(name: str, after: str) -> Command | None:
    verb = VERBS[name]
    line, newline, below = after.partition("\n")
    if SPOKEN_OF.match(line):
        return None
    flags = set()
    for match in islice(FLAG.finditer(line), MOST_MENTIONS):
        flag = "--" + match[1].lower().replace("_", "-")
        if flag in verb.flags:
            flags.add(flag)
            line = line.replace(match[0], "", 1)
        elif meant := _closest(flag, verb.flags):
            return Command("typo", f"{name} {meant}")
    text = re.sub(rf"\A[*_]*[,:;.!]*(?: +[{DASHES}-] )?", "", line + newline + below).strip()
    return Command(name, "" if _says_nothing(text, verb) else text, tuple(sorted(flags)))


def _near_miss(words: str) -> Command | None:
    first, *others = re.findall(r"[^\W_]+", words[:200].lower()) or [""]
    if others[:1] == ["ci"] and _closest(first, ["fix"]):
        return Command("typo", "fix ci")
    alone = COURTESY.fullmatch(FLAG.sub("", words[len(first) :]))
    # In a longer sentence only swapped letters count: "six tests fail" is not a near miss.
    swapped = [name for name, verb in VERBS.items() if verb.takes_text and sorted(name) == sorted(first)]
    meant = _closest(first, VERBS if alone else swapped)
    return Command("typo", meant) if meant else None


def _closest(word: str, candidates: Collection[str]) -> str | None:
    def likeness(name: str) -> float:
        return 1 if sorted(name) == sorted(word) else SequenceMatcher(None, word[:50], name).ratio()

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) >= (0.66 if len(best) == 3 else 0.74) else None
