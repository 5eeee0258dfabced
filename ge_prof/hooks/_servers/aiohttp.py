"""Hooks for aiohttp's server."""

from __future__ import annotations

from typing import Any

from ge_prof._in_process.patching import Function, Patches, argument, quietly
from ge_prof.hooks._servers.exchange import exchange_now
from ge_prof.hooks._servers.on_loop import begin_on_loop, note_chunk, serving


def _has_gone(connection: Any) -> bool:
    return connection.transport is None or bool(connection.transport.is_closing())


def _handle(original: Function) -> Function:
    async def wrapper(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        work = original(self, request, *args, **kwargs)
        if not (exchange := begin_on_loop(request.method, request.headers)):
            return await work
        try:
            result = await serving(exchange, work)
        except BaseException as error:
            exchange.end(error, _has_gone(self))
            raise
        with quietly:
            exchange.status = result[0].status
        exchange.end()
        return result

    return wrapper


def _error(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        error = argument(args, kwargs, 3, "exc")
        if error is not None and (exchange := exchange_now()):
            exchange.handled = type(error).__name__
            if isinstance(error, ConnectionResetError) and _has_gone(args[0]):
                exchange.handled = None
                exchange.end(client_has_gone=True)
        return original(*args, **kwargs)

    return wrapper


def _matched(original: Function) -> Function:
    def wrapper(self: Any) -> Any:
        if exchange := exchange_now():
            with quietly:
                if (resource := self.route.resource) is not None:
                    exchange.name(resource.canonical)
        return original(self)

    return wrapper


def _write(original: Function) -> Function:
    async def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        with quietly:
            if self.content_length is None:
                note_chunk()
        return await original(self, *args, **kwargs)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    if module.__name__ == "aiohttp.web_protocol":
        patches.wrap(module.RequestHandler, "_handle_request", _handle)
        patches.wrap(module.RequestHandler, "handle_error", _error)
    elif module.__name__ == "aiohttp.web_response":
        patches.wrap(module.StreamResponse, "write", _write)
    else:
        patches.wrap(module.UrlMappingMatchInfo, "freeze", _matched)
