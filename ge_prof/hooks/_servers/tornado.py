"""Hooks for Tornado's web framework."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import Any

from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.exchange import exchange_now
from ge_prof.hooks._servers.on_loop import begin_on_loop, serving

# The handler's task inherits the pattern that the router tried last, if that matched.
_pattern: ContextVar[str | None] = ContextVar("ge_prof_pattern", default=None)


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
        if not (exchange := begin_on_loop(self.request.method, self.request.headers)):
            return await work
        if pattern := _pattern.get():
            exchange.name(pattern.removeprefix("^").removesuffix("$"))
        try:
            return await serving(exchange, work)
        finally:
            exchange.end(client_has_gone=True)  # or it would have been finished

    return wrapper


def _exception(original: Function) -> Function:
    def wrapper(self: Any, error: BaseException) -> Any:
        if exchange := exchange_now():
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
        if exchange := exchange_now():
            exchange.status = self.get_status()
            exchange.end()
        return result

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    if module.__name__ == "tornado.routing":
        patches.wrap(module.PathMatches, "match", _match)
        return
    patches.wrap(module.RequestHandler, "_execute", _execute)
    patches.wrap(module.RequestHandler, "_handle_request_exception", _exception)
    patches.wrap(module.RequestHandler, "finish", _finish)
