"""The line to open, for a stack."""

from __future__ import annotations

import sys
from pathlib import PurePosixPath

from ge_prof.analysis._columns.table import Entry

STANDARD = getattr(sys, "stdlib_module_names", ("asyncio", "threading"))


def _innermost(stack: list[Entry]) -> int:
    own = [place for place, frame in enumerate(stack) if not frame["library"]]
    named = [place for place, frame in enumerate(stack) if frame["library"] not in STANDARD]
    return (own or named or [len(stack) - 1])[-1]


def frame_to_open(stack: list[Entry] | None) -> Entry | None:
    """The innermost of the program's own, or else outside the standard library. A comprehension
    has its function's name."""
    if not stack:
        return None
    place = _innermost(stack)
    frame = stack[place]
    while place and stack[place]["function"].endswith(("comp>", "expr>")):
        place -= 1
    return (
        frame | {"function": stack[place]["function"]}
        if stack[place]["file"] == frame["file"]
        else frame
    )


def function_of(stack: list[Entry] | None) -> tuple[str, str] | None:
    frame = frame_to_open(stack)
    return (frame["function"], frame["file"]) if frame else None


def frame_words(frame: Entry) -> str:
    file = PurePosixPath(frame["file"]).name
    folder = f"{frame['library']}/" * (frame["library"] not in (None, file.removesuffix(".py")))
    return f"{frame['function']} ({folder}{file}:{frame['line']})"


def line_of(stack: list[Entry] | None) -> str | None:
    frame = frame_to_open(stack)
    return frame_words(frame) if frame else None


def called_from(stack: list[Entry]) -> list[Entry]:
    """The libraries' frames within the program's innermost."""
    return stack[_innermost(stack) + 1 :]
