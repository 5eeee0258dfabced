"""After a graceful shutdown, uvicorn raises the signal that caused it again. SIGTERM then ends the
process with no atexit, so the capture is closed just before."""

from __future__ import annotations

import signal
from typing import Any

from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import end_for_exit

_fatal: set[int] = set()  # the signals that would have ended the process before uvicorn took them


def _serve(original: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        _fatal.clear()
        _fatal.update(
            n for n in (signal.SIGTERM, signal.SIGINT) if signal.getsignal(n) == signal.SIG_DFL
        )
        return await original(*args, **kwargs)

    return wrapper


def _shutdown(original: Function) -> Function:
    async def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
        result = await original(self, *args, **kwargs)
        if _fatal.intersection(getattr(self, "_captured_signals", ())):
            with quietly:
                end_for_exit()
        return result

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    server = getattr(module, "Server", None)
    patches.wrap(server, "serve", _serve)
    patches.wrap(server, "shutdown", _shutdown)
