"""A request that an event loop serves."""

from __future__ import annotations

from asyncio import current_task
from collections.abc import Awaitable, Mapping
from time import monotonic
from typing import Any
from weakref import ref

from ge_prof._in_process._fast import request_chunk
from ge_prof._in_process.current import current, homes
from ge_prof._in_process.event_loop import Pulse, note_step, pulse
from ge_prof._in_process.patching import Function
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.exchange import Exchange, exchange_now
from ge_prof.hooks._servers.steps import LEAST_HOLD, NOT_STEPPING, stepping


class LoopExchange(Exchange):
    is_on_loop = True
    __slots__ = ("pulse",)
    pulse: Pulse | None

    def _settle(self) -> None:
        task = self.pulse and current_task(self.pulse.loop)
        homes[self.request] = None if task is None else ref(task)

    def end(self, error: BaseException | None = None, client_has_gone: bool = False) -> None:
        if not self.request:
            return
        now, loop = monotonic(), self.pulse
        if now - self.step_began >= LEAST_HOLD:
            note_step(self.request, now - self.step_began)
            self.step_began = NOT_STEPPING
        if loop and now > loop.due:
            loop.check(now)
        Exchange.end(self, error, client_has_gone)


class _OfHeaders(LoopExchange):
    __slots__ = ()

    def __init__(self, method: str, headers: Mapping[str, str]) -> None:
        self.pulse = pulse(monotonic())
        super().__init__(method, headers.get("X-Request-ID"), headers.get("traceparent"))


def begin_on_loop(method: str, headers: Mapping[str, str]) -> LoopExchange | None:
    """None with the monitor off, and for a WebSocket, which is no request."""
    if not start_if_monitored() or headers.get("Upgrade", "").lower() == "websocket":
        return None
    return _OfHeaders(method, headers)


async def serving(exchange: Exchange, work: Awaitable[Any]) -> Any:
    """Awaits the work as that request's."""
    outer = current.get()
    current.set(exchange.request)
    try:
        return await stepping(exchange, work)
    finally:
        current.set(outer)


def in_steps(original: Function) -> Function:
    """For a coroutine that may run in a task of its own, to be named if it holds the loop."""

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        exchange, work = exchange_now(), original(*args, **kwargs)
        is_unwatched = exchange and exchange.step_began == NOT_STEPPING
        return await (stepping(exchange, work) if exchange and is_unwatched else work)

    return wrapper


def note_chunk() -> None:
    if exchange := exchange_now():
        request_chunk(exchange.request, 0)
