"""Hooks for thread pools. Of the caller's context, only our own part goes with the work."""

from __future__ import annotations

from time import monotonic
from typing import Any

from ge_prof._in_process._fast import note_wait, request_move, this_thread
from ge_prof._in_process.current import current, enclosing, helpers
from ge_prof._in_process.patching import Function, Patches

LEAST_WAIT = 0.002  # seconds
MAPS = ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


def _for_request(request: int, function: Function) -> Function:
    queued, block = [monotonic()] * bool(request), enclosing.get()

    def work(*args: Any, **kwargs: Any) -> Any:
        if (waited := monotonic() - min(queued, default=float("inf"))) >= LEAST_WAIT:
            note_wait(request, waited)
        queued.clear()  # the later items of a map wait only for the earlier
        tokens = current.set(request), enclosing.set(block)
        thread = this_thread()
        helpers[thread] = request
        request_move(request, True)
        try:
            return function(*args, **kwargs)
        finally:
            request_move(request, False)
            helpers.pop(thread, None)
            current.reset(tokens[0])
            enclosing.reset(tokens[1])

    return work


def _submit(original: Function) -> Function:
    get_current, get_block = current.get, enclosing.get

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        request = get_current()
        # InterpreterPoolExecutor inherits this method, and pickles its work.
        if (
            (request or get_block())
            and len(args) > 1
            and type(args[0]).__name__ != "InterpreterPoolExecutor"
        ):
            args = (args[0], _for_request(request, args[1]), *args[2:])
        return original(*args, **kwargs)

    return wrapper


def _run_in_anyio(original: Function) -> Function:
    """It passes the context on by itself, so this is only for the wait."""

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if args and (request := current.get()):
            args = (_for_request(request, args[0]), *args[1:])
        return await original(*args, **kwargs)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    patches.wrap(getattr(module, "ThreadPoolExecutor", None), "submit", _submit)
    for name in ("apply_async", *MAPS):
        patches.wrap(getattr(module, "ThreadPool", None), name, _submit)
    patches.wrap(module, "run_sync", _run_in_anyio)
