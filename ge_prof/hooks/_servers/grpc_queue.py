"""Counts the calls that a threaded gRPC server ends without running their handlers, as in overload.

No public interface tells of those, so this goes by the server's own record of a call.
"""

from __future__ import annotations

import time
from functools import partial
from typing import Any

from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof.hooks._servers.grpc import CLIENTS_LEAD, Arrival, latest


class _Queued:
    """Its call may end, by its client's doing, just as a thread takes it. So it is judged when the
    pool has done with it, by how things stood at that end."""

    def __init__(self, arrival: Arrival, deadline: float) -> None:
        self._arrival, self._deadline = arrival, deadline
        self._ended: float | None = None

    def note_end(self) -> None:
        self._ended = time.time()

    def judge(self, state: Any, future: object) -> None:
        with quietly:
            if self._arrival.call is not None:
                return
            if (self._ended or time.time()) >= self._deadline - CLIENTS_LEAD:
                self._arrival.count_unrun("DEADLINE_EXCEEDED")
            else:  # the server has refused its message, or else its client has cancelled it
                self._arrival.count_unrun("INTERNAL" if state.statused else None)


def _handle_call(original: Function) -> Function:
    def wrapper(event: Any, *args: Any, **kwargs: Any) -> Any:
        latest.arrival = None
        state, future = result = original(event, *args, **kwargs)
        arrival, latest.arrival = latest.arrival, None
        with quietly:
            if arrival and future is None:
                arrival.count_unrun("RESOURCE_EXHAUSTED")
            elif arrival:
                queued = _Queued(arrival, event.call_details.deadline)
                with state.condition:
                    if state.callbacks is not None:
                        state.callbacks.append(queued.note_end)
                future.add_done_callback(partial(queued.judge, state))
        return result

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    patches.wrap(module, "_handle_call", _handle_call)
