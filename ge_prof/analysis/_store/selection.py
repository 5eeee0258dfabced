"""Which part of the data is wanted: a window of time, some processes, some models."""

from __future__ import annotations

import datetime as dt
import re
import time
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Union

from ge_prof.analysis._store.window import ALWAYS, Window

Moment = Union[str, int, dt.datetime, dt.timedelta]

NS_PER_S, MAX_TEXT = 10**9, 100
UNITS = {
    "ms|msecs?|milliseconds?": 0.001,
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86400,
    "w|weeks?": 7 * 86400,
}
AMOUNT = rf"(\d+(?:\.\d*)?|\.\d+) ?({'|'.join(UNITS)})(?![a-z])[ ,]*"
SPAN = re.compile(rf"(?:now ?)?-? ?(?:{AMOUNT})+(?:ago)?")
EPOCH = re.compile(r"@?(\d{10})(?:\.(\d{1,9})|(\d{3}|\d{6}|\d{9}))?")
DAYS = {"today": 0, "yesterday": 1}
FORMS = 'give a span before now, such as 5m, or a time, such as "2026-12-25 15:20"'


def _ns_of(moment: dt.datetime) -> int:
    return int(moment.replace(microsecond=0).timestamp()) * NS_PER_S + moment.microsecond * 1000


def _calendar(text: str, now: dt.datetime) -> dt.datetime:
    from dateutil import parser

    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    word, _, rest = text.partition(" ")
    if word in DAYS:
        midnight, text = midnight - dt.timedelta(DAYS[word]), rest or "0:00"
    # dateutil would take UTC+8 for eight hours behind, as POSIX does.
    text = re.sub(
        r"(UTC|GMT) ?(?=[+-])", "", re.sub("[年月]", "-", text).replace("日", " ").upper()
    )
    if text.isdigit() and len(text) < len("20261225"):
        raise ValueError("it has no unit")
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        try:
            moment = parser.parse(text, default=midnight)
            swapped = parser.parse(text, default=midnight, dayfirst=True)
        except parser.UnknownTimezoneWarning:
            raise ValueError("its time zone is not known; write it as +08:00") from None
        except (ValueError, OverflowError):
            raise ValueError("it is not a time") from None
    if swapped != moment and not re.match(r"\d{4}", text):
        raise ValueError("its day and month could be swapped")
    is_bare = word not in DAYS and re.fullmatch(r"[\d:.]+ ?([AP]M)?", text) and ":" in text
    return moment - dt.timedelta(1) if is_bare and moment > now else moment


def _typed(typed: str, now_ns: int) -> int:
    text = " ".join(unicodedata.normalize("NFKC", typed).lower().split())
    if len(text) > MAX_TEXT:
        raise ValueError(f"it is longer than {MAX_TEXT} characters")
    if text == "now":
        return now_ns
    if SPAN.fullmatch(text):
        seconds = sum(
            float(amount) * next(size for key, size in UNITS.items() if re.fullmatch(key, unit))
            for amount, unit in re.findall(AMOUNT, text)
        )
        return now_ns - round(seconds * NS_PER_S)
    if match := EPOCH.fullmatch(text):
        return int(match[1] + (match[2] or match[3] or "").ljust(9, "0"))
    return _ns_of(_calendar(text, dt.datetime.fromtimestamp(now_ns / NS_PER_S)))


def time_of(moment: Moment, now_ns: int) -> int:
    """In ns since the epoch. A time with no zone is local; with no date, the last such."""
    if isinstance(moment, dt.timedelta):
        ns = now_ns - abs(moment) // dt.timedelta(microseconds=1) * 1000
    elif isinstance(moment, dt.datetime):
        ns = _ns_of(moment)
    elif isinstance(moment, str):
        try:
            ns = _typed(moment, now_ns)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"cannot use {moment[:MAX_TEXT]!r}: {error}; {FORMS}") from None
    else:
        ns = int(moment)
    return min(max(ns, ALWAYS.since), ALWAYS.until)


def shown(ns: int) -> str:
    """As --since takes it."""
    moment = dt.datetime.fromtimestamp(ns // NS_PER_S, dt.timezone.utc).astimezone()
    return moment.isoformat(" ")


@dataclass(frozen=True)
class Selection:
    """Empty sets choose everything."""

    window: Window = ALWAYS
    pids: frozenset[int] = frozenset()
    models: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls,
        since: Moment | None,
        until: Moment | None,
        pid: int | Iterable[int] | None,
        model: str | Iterable[str] | None,
    ) -> Selection:
        now = time.time_ns()
        window = Window(
            ALWAYS.since if since is None else time_of(since, now),
            ALWAYS.until if until is None else time_of(until, now),
        )
        if window.since >= window.until:
            first, second = map(shown, window)
            raise ValueError(f"since ({first}) must come before until ({second})")
        pids = pid if isinstance(pid, Iterable) and not isinstance(pid, str) else [pid]
        models = [model] if isinstance(model, str) else model or ()
        return cls(window, frozenset(int(p) for p in pids if p is not None), frozenset(models))

    def has_pid(self, pid: int | None) -> bool:
        return not self.pids or pid in self.pids


EVERYTHING = Selection()
