"""Notices stalls of an asyncio loop, by a timer that comes late. It runs only among requests."""

from __future__ import annotations

import asyncio
import contextvars
import math
import threading
import weakref
from collections.abc import Callable
from time import monotonic

from ge_prof._in_process._fast import beat, is_monitoring, note_stall, this_thread

PERIOD, LEAST_STALL, LONGEST_IDLE = 0.02, 0.01, 10  # seconds

_thread = threading.local()
pulses: weakref.WeakValueDictionary[int, Pulse] = weakref.WeakValueDictionary()  # by their threads


class Pulse:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.due = math.inf
        self.used = 0.0
        self.stall_began = self.stall_ended = -math.inf
        self.beat = 0  # the handle of the wait for the next, which is sampled if that is late
        self.thread = this_thread()
        pulses[self.thread[0]] = self

    def __del__(self, beat: Callable[[int, bool], int] = beat) -> None:
        beat(self.beat, False)

    def task(self) -> object:
        return asyncio.current_task(self.loop)

    def _beat(self) -> None:
        now = monotonic()
        self.check(now)
        self.due = math.inf
        if now - self.used < LONGEST_IDLE and is_monitoring():
            self.schedule(now)
        else:
            self.beat = beat(self.beat, False)

    def schedule(self, now: float) -> None:
        self.due, self.beat = now + PERIOD, beat(self.beat, True)
        # In a context of its own, or it would keep the first request's alive.
        self.loop.call_later(PERIOD, self._beat, context=contextvars.Context())

    def check(self, now: float) -> None:
        """A request may begin or end between a stall and the timer's turn."""
        if now - self.due >= LEAST_STALL:
            note_stall(0, now - self.due, self.beat)
            if self.due > self.stall_ended + PERIOD:
                self.stall_began = self.due - PERIOD
            self.due = self.stall_ended = now


def note_step(request: int, seconds: float) -> None:
    """One in which the request kept this thread's loop to itself."""
    found: Pulse | None = getattr(_thread, "pulse", None)
    note_stall(request, seconds, found.beat if found else 0)


def pulse(now: float) -> Pulse | None:
    """That of the running loop, if there is one."""
    found: Pulse | None = getattr(_thread, "pulse", None)
    if found and now < found.due < math.inf:  # asking for the loop costs a system call
        found.used = now
        return found
    if (loop := asyncio._get_running_loop()) is None:
        return None
    if found is None or found.loop is not loop:
        found = _thread.pulse = Pulse(loop)
    found.used = now
    if found.due == math.inf:
        found.schedule(now)
    elif now > found.due:
        found.check(now)
    return found
