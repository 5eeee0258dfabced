"""Hooks for ASGI: Starlette and FastAPI under any server, and any other app under uvicorn."""

from __future__ import annotations

import socket
import struct
import sys
from time import monotonic
from typing import Any

from ge_prof._in_process._fast import note_stall, request_begin, request_end, request_name
from ge_prof._in_process.current import current, unclaimed
from ge_prof._in_process.event_loop import LEAST_STALL, pulse
from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.headers import FIRST_SERVER_ERROR, KEY, begin, route_name
from ge_prof.hooks._servers.steps import LEAST_HOLD, NOT_STEPPING, Stepper, stepping

JUST_AFTER = 0.1  # seconds
LAST_DATA_RECEIVED = struct.Struct("52xI")  # of TCP_INFO, in ms ago
MAX_LAYERS = 8

Scope = dict[str, Any]


def _waited_unread(send: Function) -> float:
    """A request that came during a stall was not seen until after it, but the kernel knows."""
    try:
        connection = send.__self__.transport.get_extra_info("socket")  # type: ignore[attr-defined]
        facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAST_DATA_RECEIVED.size)
        seconds: float = LAST_DATA_RECEIVED.unpack(facts)[0] / 1000
    except Exception:  # it is not uvicorn, or not TCP
        return 0
    return seconds if seconds >= LEAST_STALL else 0


class _Exchange(Stepper):
    __slots__ = ("_pulse", "_send", "_status", "is_routed", "prefix")

    def __init__(self, scope: Scope, send: Function) -> None:
        given = parent = None
        for name, value in scope.get("headers", ()):
            if name == b"x-request-id":
                given = value
            elif name == b"traceparent":
                parent = value
        now, ago = monotonic(), 0.0
        self._pulse = loop = pulse(now)
        if loop and now - loop.stall_ended < JUST_AFTER:
            ago = min(_waited_unread(send), now - loop.stall_began)
        self.request = request = (
            begin(None, given, parent.decode("latin-1"), ago)
            if parent
            else request_begin(None, given, ago)
        )
        self._send, self._status, self.step_began = send, 0, NOT_STEPPING
        self.prefix, self.is_routed = "", False
        current.set(request)
        unclaimed.add(request)

    def send(self, message: dict[str, Any]) -> Any:
        if message["type"] == "http.response.start":
            self._status = message["status"]
        # Background tasks come after this. An exception comes after the page that is sent for it.
        elif not message.get("more_body") and not (
            self._status == FIRST_SERVER_ERROR and sys.exc_info()[0]
        ):
            return self._send_last(message)
        return self._send(message)

    async def _send_last(self, message: dict[str, Any]) -> None:
        await self._send(message)
        self.end(None)

    def end(self, error: BaseException | None) -> None:
        request, self.request = self.request, 0
        if not request:
            return
        now, loop, status = monotonic(), self._pulse, self._status
        if now - self.step_began >= LEAST_HOLD:
            note_stall(request, now - self.step_began)
            self.step_began = NOT_STEPPING
        if loop and now > loop.due:
            loop.check(now)
        unclaimed.discard(request)
        if error is not None:
            request_end(request, type(error).__name__)
        elif status:
            request_end(request, f"status {status}" if status >= FIRST_SERVER_ERROR else None)
        else:
            request_end(request, "no response")


def _application(original: Function) -> Function:
    async def wrapper(self: object, scope: Scope, receive: Function, send: Function) -> Any:
        if not start_if_monitored() or scope["type"] != "http" or KEY in scope:
            return await original(self, scope, receive, send)
        outer = current.get()
        scope[KEY] = exchange = _Exchange(scope, send)
        try:
            result = await original(self, scope, receive, exchange.send)
        except BaseException as error:
            exchange.end(error)
            raise
        else:
            if exchange.request:
                exchange.end(None)
            return result
        finally:
            scope.pop(KEY, None)
            if outer:  # one request has called an app in this process
                current.set(outer)

    return wrapper


def _route(original: Function) -> Function:
    """This runs in the handler's own task, which a middleware may have started."""

    def wrapper(self: Any, scope: Scope, receive: Function, send: Function) -> Any:
        exchange = scope.get(KEY)
        if exchange is None or exchange.is_routed:
            return original(self, scope, receive, send)
        exchange.is_routed = True
        # There the prefixes of FastAPI's included routers are added.
        included = scope["fastapi"].get("effective_route_context") if "fastapi" in scope else None
        is_included = included is not None and getattr(included, "original_route", None) is self
        path = getattr(included if is_included else self, "path", None) or self.path
        request_name(exchange.request, route_name(scope["method"], exchange.prefix + path), None)
        return stepping(exchange, original(self, scope, receive, send))

    return wrapper


def _mount(original: Function) -> Function:
    def wrapper(self: Any, scope: Scope, receive: Function, send: Function) -> Any:
        if (exchange := scope.get(KEY)) is not None:
            exchange.prefix += self.path
            name = route_name(scope["method"], exchange.prefix + "/{path}")
            request_name(exchange.request, name, None)
        return original(self, scope, receive, send)

    return wrapper


def _stream_call(original: Function) -> Function:
    def wrapper(self: Any, scope: Scope, receive: Function, send: Function) -> Any:
        vars(self)[KEY] = scope.get(KEY)
        return original(self, scope, receive, send)

    return wrapper


def _stream(original: Function) -> Function:
    """This may have a task of its own, and a middleware may end its response as if all is well."""

    async def wrapper(self: Any, send: Function) -> Any:
        exchange, work = vars(self).pop(KEY, None), original(self, send)
        if exchange is None:
            return await work
        try:
            return await (stepping(exchange, work) if exchange.step_began == NOT_STEPPING else work)
        except Exception as error:
            if not isinstance(error, OSError):  # which may be only a client that has gone
                exchange.end(error)
            raise

    return wrapper


class _OtherApp:
    """Its routes are not known."""

    def __init__(self, app: Function) -> None:
        self.app = app

    @_application
    def __call__(self, scope: Scope, receive: Function, send: Function) -> Any:
        work = self.app(scope, receive, send)
        return stepping(scope[KEY], work) if KEY in scope else work


def _is_starlette(app: object) -> bool:
    known = getattr(sys.modules.get("starlette.applications"), "Starlette", ())
    for _ in range(MAX_LAYERS):
        if isinstance(app, known):
            return True
        app = getattr(app, "app", None)
    return False


def _load_in_uvicorn(original: Function) -> Function:
    def wrapper(self: Any) -> None:
        original(self)
        with quietly:
            if not _is_starlette(self.loaded_app):
                self.loaded_app = _OtherApp(self.loaded_app)

    return wrapper


PATCHES = {
    "uvicorn.config": [("Config", "load", _load_in_uvicorn)],
    "starlette.applications": [("Starlette", "__call__", _application)],
    "starlette.routing": [("Route", "handle", _route), ("Mount", "handle", _mount)],
    "starlette.responses": [
        ("StreamingResponse", "__call__", _stream_call),
        ("StreamingResponse", "stream_response", _stream),
    ],
    "fastapi.routing": [("APIRoute", "handle", _route)],
}


def patch(module: Any, patches: Patches) -> None:
    for owner, name, wrapper_of in PATCHES[module.__name__]:
        if name in vars(getattr(module, owner, object)):
            patches.wrap(getattr(module, owner), name, wrapper_of)
