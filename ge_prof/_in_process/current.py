"""The request that the running code works for, and the execution that it is in."""

from contextvars import ContextVar

from ge_prof._in_process._fast import Span, follow_requests

# Its handle, or 0. One that has ended is harmless, so this need not be reset.
current: ContextVar[int] = ContextVar("ge_prof_request", default=0)
follow_requests(current)

# The latest `execute` block, which a hooked call within it counts as.
enclosing: ContextVar["Span | None"] = ContextVar("ge_prof_execution", default=None)

# The requests that a server's hook began, and that no `request` block has yet taken for its own.
unclaimed: set[int] = set()
