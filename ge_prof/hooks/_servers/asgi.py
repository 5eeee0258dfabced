"""Hooks for any ASGI app under uvicorn or gunicorn's ASGI worker, and for frameworks to use."""

from __future__ import annotations

import asyncio
import socket
import struct
import sys
from functools import partial
from time import monotonic
from typing import Any

from ge_prof._in_process._fast import request_chunk
from ge_prof._in_process.current import current
from ge_prof._in_process.event_loop import LEAST_STALL, pulse
from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.exchange import FIRST_SERVER_ERROR, Exchange, exchange_now
from ge_prof.hooks._servers.on_loop import LoopExchange
from ge_prof.hooks._servers.steps import stepping

JUST_AFTER = 0.1  # seconds
LAST_DATA_RECEIVED = struct.Struct("52xI")  # of TCP_INFO, in ms ago
BODIES = frozenset(f"http.response.{kind}" for kind in ("body", "pathsend", "zerocopysend"))

Scope = dict[str, Any]

# How a chunk begins that tells of an error, in the servers that are known to send such.
error_marks: tuple[bytes, ...] = ()


def _waited_unread(send: Function) -> float:
    """A request that came during a stall was not seen until after it, but the kernel knows."""
    try:
        connection = send.__self__.transport.get_extra_info("socket")  # type: ignore[attr-defined]
        facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAST_DATA_RECEIVED.size)
        seconds: float = LAST_DATA_RECEIVED.unpack(facts)[0] / 1000
    except Exception:  # it is not uvicorn, or not TCP
        return 0
    return seconds if seconds >= LEAST_STALL else 0


def _may_be_servers_doing() -> bool:
    """A handler is also cancelled when what it awaits is. From Python 3.11 on, a task can tell."""
    loop = asyncio._get_running_loop()
    cancelling = getattr(loop and asyncio.current_task(loop), "cancelling", None)
    return cancelling is None or bool(cancelling())


class _Exchange(LoopExchange):
    __slots__ = ("_has_gone", "_headers", "_is_stream", "_receive", "_send", "scope")

    def __init__(self, scope: Scope, receive: Function, send: Function) -> None:
        given = parent = None
        self.scope, headers = scope, scope.get("headers")
        for name, value in headers if isinstance(headers, (list, tuple)) else ():
            if name == b"x-request-id":
                given = value
            elif name == b"traceparent":
                parent = value.decode("latin-1")
        now, ago = monotonic(), 0.0
        self.pulse = loop = pulse(now)
        if loop and now - loop.stall_ended < JUST_AFTER:
            ago = min(_waited_unread(send), now - loop.stall_began)
        self._receive, self._send, self._has_gone = receive, send, False
        self._is_stream: bool | None = None
        Exchange.__init__(self, scope.get("method", ""), given, parent, ago)

    async def receive(self) -> Any:
        message = await self._receive()
        self._has_gone = self._has_gone or message.get("type") == "http.disconnect"
        return message

    def _note_chunk(self, body: Any) -> None:
        """Middleware sends a whole response in pieces too, but with its length."""
        if self._is_stream is None:
            self._is_stream = False
            with quietly:
                self._is_stream = isinstance(self._headers, (list, tuple)) and not any(
                    name.lower() == b"content-length" for name, _ in self._headers
                )
        if self._is_stream and body:
            request_chunk(self.request, 0)
            if error_marks and isinstance(body, bytes) and body.startswith(error_marks):
                self.fail("an error in its stream")

    async def send(self, message: dict[str, Any]) -> None:
        kind = message.get("type")
        if kind == "http.response.start":
            self.status, self._headers = message.get("status", 0), message.get("headers", ())
        elif self.status and (self._is_stream or message.get("more_body")):
            self._note_chunk(message.get("body"))
        # Background tasks come after this. An exception comes after the page that is sent for it.
        is_last = (
            kind in BODIES
            and not message.get("more_body")
            and not (self.status == FIRST_SERVER_ERROR and sys.exc_info()[0])
        )
        try:
            await self._send(message)
        except OSError:  # as the specification has a server say that the client has gone
            self.end(None, client_has_gone=True)
            raise
        if is_last:
            self.end()

    def finish(self, error: BaseException | None) -> None:
        """uvicorn can be asked. Other servers cancel a request only when its client has gone."""
        is_cancelled = not isinstance(error, (Exception, type(None))) and _may_be_servers_doing()
        has_gone = getattr(getattr(self._send, "__self__", None), "disconnected", is_cancelled)
        self.end(error, self._has_gone or has_gone is True)


async def serve(app: Function, scope: Scope, receive: Function, send: Function) -> Any:
    if not start_if_monitored() or scope.get("type") != "http":
        return await app(scope, receive, send)
    outer, exchange = current.get(), _Exchange(scope, receive, send)
    current.set(exchange.request)
    try:
        result = await stepping(exchange, app(scope, exchange.receive, exchange.send))
    except BaseException as error:
        exchange.finish(error)
        raise
    else:
        if exchange.request:
            exchange.finish(None)
        return result
    finally:
        if outer:  # one request has called an app in this process
            current.set(outer)


def _is_same_request(outer: Exchange, scope: Scope) -> bool:
    """A middleware or a handler may pass its own request on, or make a new one to another app."""
    first = outer.scope if isinstance(outer, _Exchange) else None
    if first is None or first is scope or first.get("headers") is scope.get("headers"):
        return first is not None or not outer.is_routed
    is_alike = (outer.method, first.get("server")) == (scope.get("method"), scope.get("server"))
    return is_alike and not outer.is_routed


def application(original: Function) -> Function:
    """For a framework's `__call__`, under whichever server."""

    async def wrapper(self: object, scope: Scope, receive: Function, send: Function) -> Any:
        if (outer := exchange_now()) and _is_same_request(outer, scope):
            return await original(self, scope, receive, send)
        return await serve(partial(original, self), scope, receive, send)

    return wrapper


def _run_in_uvicorn(original: Function) -> Function:
    async def wrapper(self: object, app: Function) -> Any:
        return await original(self, partial(serve, app))

    return wrapper


def _connect_in_gunicorn(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        with quietly:
            self.app = partial(serve, self.app)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    current.set(current.get())  # so that a request's context has no more names than the program's
    patches.wrap(getattr(module, "RequestResponseCycle", None), "run_asgi", _run_in_uvicorn)
    if hasattr(module, "ASGIProtocol"):
        patches.wrap(module.ASGIProtocol, "__init__", _connect_in_gunicorn)
