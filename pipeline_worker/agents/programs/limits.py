"""Telling from a program's failure that its subscription is used up, and until when."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pipeline_worker.agents.protocol import TurnFailed

UNKNOWN_SECONDS = 1800
LONGEST_SECONDS = 8 * 86400
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

SPENT = re.compile(
    r"usage[ _]limit|(?:hit|reached) your (?:\w+ ){0,2}limit|(?:hour|daily|weekly|session) limit reached"
    r"|out of (?:extra )?usage|quota (?:is |has been )?(?:exceeded|exhausted)"
    r"|exhausted your (?:\w+ )?(?:quota|capacity)",
    re.IGNORECASE,
)
RENEWS = r"(?:resets?|try\sagain)"
EPOCH = re.compile(r"(?:limit reached\||resets?_?at\\?\"?[:= ]+)(\d{10})\b", re.IGNORECASE)
STAMP = re.compile(rf"{RENEWS} (?:at |on )?(\d{{4}}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?)", re.IGNORECASE)
SPAN = re.compile(rf"{RENEWS} (?:in|after) ((?:\d{{1,7}} ?[dhms][a-z]*[, ]*(?:and )?)+)", re.IGNORECASE)
CLOCK = re.compile(
    rf"""{RENEWS}\ (?:at\ |on\ )?
    (?:(?P<month>{"|".join(MONTHS)})\w*\ (?P<day>\d\d?)(?:st|nd|rd|th)?,?\ (?:\d{{4}},?\ )?(?:at\ )?)?
    (?P<hour>\d\d?)(?=:|\ ?[ap]m)(?::(?P<minute>\d\d))?\ ?(?P<half>[ap]m)?(?:\ \((?P<zone>[\w/+-]+)\))?""",
    re.IGNORECASE | re.VERBOSE,
)


class UsageSpent(TurnFailed):
    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = UNKNOWN_SECONDS if seconds is None else seconds


def failure_in(message: str, now: datetime, last_words: str = "") -> TurnFailed:
    """`message` holds the program's own words. `now` is in the zone that it ran in."""
    said = f"{message}\n{last_words}"
    if not SPENT.search(said):
        return TurnFailed(message)
    seconds = None
    with suppress(ValueError, LookupError, OSError):  # no such day or zone
        seconds = _seconds_left(said, now)
    return UsageSpent(message, seconds if seconds and 0 < seconds <= LONGEST_SECONDS else None)


def _seconds_left(text: str, now: datetime) -> float | None:
    if found := EPOCH.search(text):
        return int(found[1]) - now.timestamp()
    if found := STAMP.search(text):
        return datetime.fromisoformat(found[1].rstrip(".")).timestamp() - now.timestamp()
    if found := SPAN.search(text):
        return sum(int(n) * UNITS[unit] for n, unit in re.findall(r"(\d+) ?([dhms])", found[1].lower()))
    if found := CLOCK.search(text):
        return _next_time(found, now).timestamp() - now.timestamp()
    return None


def _next_time(found: re.Match[str], now: datetime) -> datetime:
    now = now.astimezone(ZoneInfo(found["zone"])) if found["zone"] else now
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    time = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if not found["month"]:
        return time if time > now else time + timedelta(days=1)
    time = time.replace(month=MONTHS.index(found["month"].lower()) + 1, day=int(found["day"]))
    return time if time > now else time.replace(year=now.year + 1)
