"""After a graceful shutdown, uvicorn raises the signal that caused it again. SIGTERM then ends the
process with no atexit, so the capture is closed just before."""

from __future__ import annotations

import signal
from typing import Any

from ge_prof._session import deinit
from ge_prof.hooks._patching import Function, Patches, quietly


def _shutdown(original: Function) -> Function:
    async def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
        result = await original(self, *args, **kwargs)
        if {signal.SIGTERM, signal.SIGINT} & set(getattr(self, "_captured_signals", ())):
            with quietly:
                deinit()
        return result

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    patches.wrap(getattr(module, "Server", None), "shutdown", _shutdown)
