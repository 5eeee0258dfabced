"""Hooks for Tornado's web framework."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import Any

from ge_prof._in_process._fast import request_chunk
from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.exchange import Exchange, exchange_now
from ge_prof.hooks._servers.on_loop import begin_on_loop, serving

# The handler's task inherits the pattern that the router tried last, if that matched.
_pattern: ContextVar[str | None] = ContextVar("ge_prof_pattern", default=None)
# By the id of its handler, which another request may finish, as in a long poll.
_exchanges: dict[int, Exchange] = {}


def _match(original: Function) -> Function:
    def wrapper(self: Any, request: object) -> Any:
        found = original(self, request)
        if start_if_monitored():
            _pattern.set(None if found is None else self.regex.pattern)
        return found

    return wrapper


def _execute(original: Function) -> Function:
    async def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        work = original(self, *args, **kwargs)
        is_bridge = isinstance(self, sys.modules["tornado.web"].FallbackHandler)
        if is_bridge or not (exchange := begin_on_loop(self.request.method, self.request.headers)):
            return await work
        _exchanges[id(self)] = exchange
        if pattern := _pattern.get():
            exchange.name(pattern.removeprefix("^").removesuffix("$"))
        try:
            return await serving(exchange, work)
        finally:
            del _exchanges[id(self)]
            exchange.end(client_has_gone=True)  # or it would have been finished

    return wrapper


def _bridge(original: Function) -> Function:
    async def wrapper(self: object, request: Any) -> Any:
        if not (exchange := begin_on_loop(request.method, request.headers)):
            return await original(self, request)
        try:
            return await serving(exchange, original(self, request))
        finally:
            exchange.end(None if exchange.status else sys.exc_info()[1])

    return wrapper


def _log_bridged(original: Function) -> Function:
    def wrapper(self: object, status_code: int, request: object) -> Any:
        if exchange := exchange_now():
            exchange.status = status_code
        return original(self, status_code, request)

    return wrapper


def _exception(original: Function) -> Function:
    def wrapper(self: Any, error: BaseException) -> Any:
        if exchange := _exchanges.get(id(self)):
            with quietly:
                web = sys.modules["tornado.web"]
                if (
                    type(error).__name__ == "StreamClosedError"
                    and self.request.connection.stream.closed()
                ):
                    exchange.end(client_has_gone=True)
                elif not isinstance(error, (web.HTTPError, web.Finish)):
                    exchange.end(error)
        return original(self, error)

    return wrapper


def _finish(original: Function) -> Function:
    """A handler may go on after this."""

    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        if exchange := _exchanges.get(id(self)):
            exchange.status = self.get_status()
            exchange.end()
        return result

    return wrapper


def _flush(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if exchange := _exchanges.get(id(self)):
            with quietly:
                if any(self._write_buffer) and "Content-Length" not in self._headers:
                    request_chunk(exchange.request, 0)
        return original(self, *args, **kwargs)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    if module.__name__ == "tornado.routing":
        patches.wrap(module.PathMatches, "match", _match)
        return
    if module.__name__ == "tornado.wsgi":
        patches.wrap(module.WSGIContainer, "handle_request", _bridge)
        patches.wrap(module.WSGIContainer, "_log", _log_bridged)
        return
    patches.wrap(module.RequestHandler, "_execute", _execute)
    patches.wrap(module.RequestHandler, "_handle_request_exception", _exception)
    patches.wrap(module.RequestHandler, "finish", _finish)
    patches.wrap(module.RequestHandler, "flush", _flush)
