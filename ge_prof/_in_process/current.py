"""The request that the running code works for, and the execution that it is in."""

import sys
from _weakref import ref
from contextvars import ContextVar

from ge_prof._in_process._fast import Span, follow_requests, this_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Its handle, or 0. One that has ended is harmless, so this need not be reset.
current: ContextVar[int] = ContextVar("ge_prof_request", default=0)
follow_requests(current)

# The latest `execute` block, which a hooked call within it counts as.
enclosing: ContextVar["Span | None"] = ContextVar("ge_prof_execution", default=None)

# The requests that a server's hook began, and that no `request` block has yet taken for its own.
unclaimed: set[int] = set()

# Where each request began, for its stack: a thread, or a weak reference to a task or a greenlet.
homes: dict[int, "tuple[int, int] | Callable[[], Any] | None"] = {}
# The pools' threads that are working for one now.
helpers: dict[tuple[int, int], int] = {}


def settle(request: int, task: object = None) -> None:
    """Notes that the request lives in that task, or else where the caller runs."""
    if task is None and (find := getattr(sys.modules.get("greenlet"), "getcurrent", None)):
        task = find() if find().parent else None
    homes[request] = this_thread() if task is None else ref(task)
