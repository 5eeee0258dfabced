"""Text and numbers as people read them."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

UNKNOWN = "-"
MAX_WARNINGS = 20
# Controls, and the characters that break a line or turn the direction of the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that a terminal would act on."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _scaled(value: float | None, units: tuple[str, ...]) -> str:
    if value is None:
        return UNKNOWN
    unit = 0
    while abs(value) >= 999.5 and unit < len(units) - 1:
        value /= 1000
        unit += 1
    decimals = 0 if unit == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f} {units[unit]}"


def duration(nanoseconds: float | None) -> str:
    return _scaled(nanoseconds, ("ns", "µs", "ms", "s"))


def size(byte_count: float | None) -> str:
    return _scaled(byte_count, ("B", "kB", "MB", "GB", "TB"))


def flop(count: float | None) -> str:
    return _scaled(count, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"))


def shortened(text: str, most: int) -> str:
    """A fused operator's name is all its originals' names, and its ends say most."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def tensors_text(inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> str:
    """An operator's shapes, as they were before the compiler changed their layout."""
    shapes = (
        ["×".join(map(str, x["original_shape"])) or "1" for x in own] for own in (inputs, outputs)
    )
    return " → ".join(map(listed, shapes))


def time_of_day(ns: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(ns // 10**9))


def by_kind(warnings: Iterable[str]) -> dict[str, str]:
    """Those that differ only in their numbers are of one kind."""
    return {re.sub(r"\d+", "", warning): warning for warning in warnings}


def print_warnings(warnings: Iterable[str]) -> None:
    sys.stdout.flush()
    listed = list(warnings)
    for warning in listed[:MAX_WARNINGS]:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    if len(listed) > MAX_WARNINGS:
        print(f"warning: and {len(listed) - MAX_WARNINGS} more; see --json", file=sys.stderr)


def minute_of(ns: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(ns // 10**9))
