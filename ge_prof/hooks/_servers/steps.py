"""Names the request that keeps an event loop to itself."""

from __future__ import annotations

import types
from collections.abc import Awaitable, Callable, Generator
from time import monotonic
from typing import Any

from ge_prof._in_process.event_loop import note_step

LEAST_HOLD = 0.005  # seconds
NOT_STEPPING = float("inf")


class Stepper:
    __slots__ = ("request", "step_began")
    request: int
    step_began: float


@types.coroutine
def stepping(stepper: Stepper, work: Awaitable[Any]) -> Generator[Any, Any, Any]:
    """Awaits `work`, and notes each step of it that is long."""
    steps = work.__await__()
    step: Callable[[Any], Any] = steps.send
    value = None
    while True:
        stepper.step_began = monotonic()
        try:
            awaited = step(value)
        except StopIteration as stop:
            return stop.value
        finally:
            value = None
            if (held := monotonic() - stepper.step_began) >= LEAST_HOLD:
                note_step(stepper.request, held)
            stepper.step_began = NOT_STEPPING
        try:
            step, value = steps.send, (yield awaited)
        except GeneratorExit:
            steps.close()
            raise
        except BaseException as error:
            step, value = steps.throw, error
