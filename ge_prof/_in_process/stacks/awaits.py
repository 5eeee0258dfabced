"""What an asyncio task is waiting for, down through the subtasks that it awaits."""

from __future__ import annotations

import gc
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextvars import Context
from time import monotonic
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, NamedTuple

from ge_prof._in_process.current import current
from ge_prof._in_process.stacks.frames import (
    MOST_FRAMES,
    OURS,
    Stack,
    library_at,
    own_part,
    position,
)

MOST_TASKS, MOST_SIBLINGS = 32, 6
FRAMES = {
    CoroutineType: ("cr_frame", "cr_await"),
    GeneratorType: ("gi_frame", "gi_yieldfrom"),
    AsyncGeneratorType: ("ag_frame", "ag_await"),
}
# These hide the coroutine that they drive, but must show it to the collector.
WRAPPERS = frozenset(
    ["coroutine_wrapper", "async_generator_asend", "async_generator_athrow", "anext_awaitable"]
)
ASYNCIO_JOINS = ("_wait", "wait_for", "_wait_for_one", "_cancel_and_wait", "__aexit__", "_aexit")
ASGI_SERVERS = ("uvicorn", "gunicorn", "hypercorn")
SERVERS_JOINS = ("call_next", "body_stream", "listen_for_disconnect")


class Wait(NamedTuple):
    stack: Stack
    future: Any = None  # None if the task is ready to go on
    is_running: bool = False
    wakes: float | None = None  # when a sleep ends, on the monotonic clock
    beside: tuple[Any, ...] = ()  # the futures of the other subtasks that are awaited with it


def _wrapped(*holders: object) -> object:
    found = (
        x for x in gc.get_referents(*holders) if type(x) in FRAMES or type(x).__name__ in WRAPPERS
    )
    return next((x for x in found if x is not holders[0]), None)


def _wake_time(sleep: object, frame: object) -> float | None:
    timers = (x for x in gc.get_referents(sleep, frame) if type(x).__name__ == "TimerHandle")
    return next((timer.when() for timer in timers), None)


def _wait_of(task: Any) -> Wait:
    stack: Stack = []
    inner, wakes = task.get_coro(), None
    if getattr(inner, "cr_running", False):
        return Wait(stack, is_running=True)
    while len(stack) < MOST_FRAMES:
        if type(inner).__name__ in WRAPPERS:
            inner = _wrapped(inner)
            continue
        if type(inner).__name__ == "coroutine" and type(inner) not in FRAMES:  # Cython's
            inner = inner.cr_await
            continue
        names = FRAMES.get(type(inner))
        if not names or (frame := getattr(inner, names[0])) is None:
            break
        stack.append(position(frame))
        where = library_at(stack[-1]), frame.f_code.co_name
        if where == ("asyncio", "sleep"):
            wakes = _wake_time(inner, frame)
        inner = _wrapped(inner, frame) if where == (OURS, "stepping") else getattr(inner, names[1])
    future = getattr(task, "_fut_waiter", None)
    is_due = future is None or future.done() or (wakes is not None and wakes <= monotonic())
    return Wait(stack, None if is_due else future, wakes=wakes)


def callbacks(future: Any) -> list[Any]:
    return [getattr(call, "func", call) for call, _ in getattr(future, "_callbacks", None) or ()]


def _is_awaited(task: Any) -> bool:
    """One that was only started has no callback, or the program's own."""
    return any(
        getattr(call, "__name__", "").endswith("wakeup")
        or str(getattr(call, "__module__", "")).startswith(("asyncio", "anyio"))
        or type(call).__name__ == "TaskWakeupMethWrapper"
        for call in callbacks(task)
    )


def _waits_for_subtasks(wait: Wait) -> bool:
    if any(getattr(x, "__name__", "") == "_outer_done_callback" for x in callbacks(wait.future)):
        return True  # of asyncio.shield
    for depth, one in enumerate(reversed(wait.stack)):
        library, function = library_at(one), one[0].co_name
        if library == "asyncio" and not depth and function in ASYNCIO_JOINS:
            return True
        if library not in ("asyncio", "anyio", *ASGI_SERVERS, OURS):
            if function != "wrapped_receive" and function != "wrap":
                return bool(library) and function in SERVERS_JOINS
        elif library == "anyio" and function == "__aexit__":
            return True
    return False


def _rank(wait: Wait) -> tuple[Any, ...]:
    """What watches the client or the clock beside the real work comes last."""
    functions = [one[0].co_name for one in wait.stack]
    listens = any("disconnect" in name for name in functions) or any(
        library_at(one) in ASGI_SERVERS and one[0].co_name == "receive" for one in wait.stack
    )
    is_join = (
        _waits_for_subtasks(wait)
        or hasattr(wait.future, "_children")
        or hasattr(wait.future, "get_coro")
    )
    is_own = not all(map(library_at, wait.stack))
    return (
        not is_join,
        not listens,
        is_own,
        wait.wakes is None,
        len(own_part(wait.stack)),
    )


def _context_of(task: Any) -> Context | None:
    if hasattr(task, "get_context"):
        return task.get_context()  # type: ignore[no-any-return]
    contexts = (x for x in gc.get_referents(task) if type(x) is Context)
    return getattr(task, "_context", None) or next(contexts, None)


class Tasks:
    """For one moment."""

    def __init__(self) -> None:
        self._asyncio: Any = sys.modules.get("asyncio")
        self._by_request: dict[Any, dict[int, list[Any]]] = {}

    def running_request(self, loop: Any) -> int:
        task = self._asyncio.current_task(loop)
        return context.get(current, 0) if task and (context := _context_of(task)) else 0

    def _of_request(self, request: int, loop: Any) -> list[Any]:
        if loop not in self._by_request:
            found = self._by_request[loop] = defaultdict(list)
            for task in self._asyncio.all_tasks(loop):
                if context := _context_of(task):
                    found[context.get(current, 0)].append(task)
        return self._by_request[loop][request]

    def _subtasks(self, request: int, task: Any, wait: Wait) -> list[Any]:
        children = getattr(wait.future, "_children", [wait.future])  # of a gather
        pending = [x for x in children if hasattr(x, "get_coro") and not x.done()]
        if pending or not _waits_for_subtasks(wait):
            return pending
        return [x for x in self._of_request(request, task.get_loop()) if _is_awaited(x)]

    def _follow(self, request: int, task: Any, above: set[Any], visits: Iterator[int]) -> Wait:
        wait, above = _wait_of(task), above | {task}
        subtasks = sorted(
            (x for x in self._subtasks(request, task, wait) if x not in above), key=id
        )
        found = [
            self._follow(request, x, above, visits)
            for x, _ in zip(subtasks[:MOST_SIBLINGS], visits)
        ]
        if not found:
            return wait
        best = max(found, key=_rank)
        beside = tuple(x for one in found for x in (one.future, *one.beside) if x is not None)
        return best._replace(stack=wait.stack + best.stack, beside=beside)

    def wait_of(self, request: int, task: Any) -> Wait:
        """Of several subtasks, the likeliest to be the real work."""
        if self.running_request(task.get_loop()) == request:
            return Wait([], is_running=True)
        return self._follow(request, task, set(), iter(range(MOST_TASKS)))
