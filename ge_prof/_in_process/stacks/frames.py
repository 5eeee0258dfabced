"""A stack, and its text: the program's own frames, with each library's folded.

The text's first line says whose stack it is, if not the work's own. Each other line is a frame,
innermost last: its library (none for the program's own), function, line and file, between tabs.
Stacks are set apart by an empty line.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from types import CodeType, FrameType

MOST_FRAMES, MOST_BYTES = 400, 2048
OURS = "ge_prof"
PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
HOOKS = os.path.join(PACKAGE, "hooks", "_servers")
STANDARD = os.path.dirname(os.__file__) + os.sep
SCRIPTS = os.path.dirname(sys.executable or "") + os.sep
# What calls a handler. If a program is installed as a package, it is the first one within these.
SERVERS = {"a2wsgi", "aiohttp", "anyio", "asgiref", "click", "django", "fastapi", "flask", "gevent"}
SERVERS |= {"granian", "grpc", "gunicorn", "hypercorn", "opentelemetry", "quart", "rest_framework"}
SERVERS |= {"sanic", "sentry_sdk", "starlette", "tornado", "uvicorn", "uvicorn_worker", "uvloop"}
SERVERS |= {"waitress", "werkzeug"}
LOOP_ENTRIES = ("run", "run_forever", "run_until_complete", "_run_once", "_run")
CONTROLS = dict.fromkeys(range(32), "?")

Position = tuple[CodeType, int, int]  # and its line, and its instruction
Stack = list[Position]  # innermost last
Frame = tuple[str, int, str]  # its function, line and file


@lru_cache(maxsize=4096)
def library_of(file: str) -> str:
    """Empty for the program's own."""
    if file.startswith(PACKAGE):
        return OURS
    for marker in ("/site-packages/", "/dist-packages/", STANDARD, "<frozen "):
        if marker in file:
            return file.rpartition(marker)[2].partition("/")[0].partition(".")[0].rstrip(">")
    is_launcher = os.path.dirname(file) + os.sep == SCRIPTS and not file.endswith(".py")
    return os.path.basename(file) if is_launcher else ""


def library_at(position: Position) -> str:
    return library_of(position[0].co_filename)


def position(frame: FrameType) -> Position:
    return frame.f_code, frame.f_lineno or 0, frame.f_lasti


def stack_of(innermost_first: Sequence[Position], is_of_loop: bool = False) -> Stack:
    """Without what lies outside a server's hook or the event loop, such as the main program."""
    stack: Stack = []
    for code, line, instruction in innermost_first[:MOST_FRAMES]:
        if (
            is_of_loop
            and code.co_name in LOOP_ENTRIES
            and library_of(code.co_filename) == "asyncio"
        ):
            break
        stack.append((code, line or 0, instruction))
    stack.reverse()
    hooks = (n for n, one in enumerate(stack) if one[0].co_filename.startswith(HOOKS))
    return stack[next(hooks, 0) :]


def _installed_program(files: Iterable[str]) -> str | None:
    installed = (library_of(file) for file in files if "-packages/" in file)
    return next((name for name in installed if name not in SERVERS and name != OURS), None)


def own_part(stack: Stack) -> Stack:
    own = [one for one in stack if not library_at(one)]
    program = None if own else _installed_program(one[0].co_filename for one in stack)
    return own or [one for one in stack if library_at(one) == program]


def libraries_within(stack: Stack) -> set[str]:
    """Those that the program's innermost frame has called; or with none, the innermost."""
    last = own_part(stack)[-1:]
    start = len(stack) - stack[::-1].index(last[0]) if last else -1
    return set(map(library_at, stack[start:])) - {OURS}


@lru_cache(maxsize=1024)
def _line(library: str, frame: Frame) -> bytes:
    function, line, file = frame
    fields = (library, function, str(line), os.path.basename(file) if library else file)
    return "\t".join(field.translate(CONTROLS) for field in fields).encode("utf-8", "replace")


def text_of(frames: Sequence[Frame], whose: str = "", room: int = MOST_BYTES) -> bytes:
    """It begins with what called the program. A library keeps the frames by which it was entered
    and left. If there is no room, the outermost give way."""
    libraries = [library_of(file) for _, _, file in frames]
    program = "" if "" in libraries else _installed_program(file for _, _, file in frames)
    shown = [(name, frame) for name, frame in zip(libraries, frames) if name != OURS]
    first_own = next((n for n, (name, _) in enumerate(shown) if name == program), len(shown) - 2)
    lines: list[bytes] = []
    for library, run in groupby(shown[max(first_own - 1, 0) :], key=itemgetter(0)):
        found = [frame for _, frame in run]
        if library == program:
            lines += (_line("", frame) for frame in found)
        else:
            lines += (_line(library, frame) for frame in found[:1] + found[1:][-1:])
    head = whose.translate(CONTROLS).encode("utf-8", "replace")[:100]
    size = len(head) + sum(len(line) + 1 for line in lines)
    while lines and size > room:
        size -= len(lines.pop(0)) + 1
    return b"\n".join([head, *lines]) if lines or head else b""


def text(stack: Stack, whose: str = "", room: int = MOST_BYTES) -> bytes:
    return text_of([(code.co_name, line, code.co_filename) for code, line, _ in stack], whose, room)
