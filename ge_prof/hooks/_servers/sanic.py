"""Hooks for Sanic. It compiles its main methods anew from their source, so those are left alone."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Any

from ge_prof._in_process.patching import Function, Patches, argument, quietly
from ge_prof.hooks._servers.exchange import FIRST_SERVER_ERROR, Exchange, exchange_now
from ge_prof.hooks._servers.on_loop import begin_on_loop, note_chunk, serving


def _name(exchange: Exchange, request: Any) -> None:
    with contextlib.suppress(Exception):  # there is no such route
        host = request.headers.getone("host", None)
        exchange.name(request.app.router.get(request.path, request.method, host)[0].uri)


async def _serve(handle: Function, request: Any) -> Any:
    if not (exchange := begin_on_loop(request.method, request.headers)):
        return await handle(request)
    _name(exchange, request)
    try:
        result = await serving(exchange, handle(request))
    except BaseException as error:
        exchange.end(error, getattr(request.conn_info, "lost", False))
        raise
    with quietly:
        exchange.status = exchange.status or getattr(request.stream.response, "status", 0)
    exchange.end()
    return result


def _connect(original: Function) -> Function:
    def wrapper(self: Any) -> None:
        original(self)
        self.request_handler = partial(_serve, self.request_handler)

    return wrapper


def _under_asgi(original: Function) -> Function:
    async def wrapper(self: Any) -> Any:
        if exchange := exchange_now():
            _name(exchange, self.request)
        return await original(self)

    return wrapper


def _error(original: Function) -> Function:
    """Sanic looks for a handler even where the response has begun, and its status cannot change."""

    def wrapper(self: object, exception: BaseException, *args: Any, **kwargs: Any) -> Any:
        is_unforeseen = isinstance(exception, Exception) and not hasattr(exception, "status_code")
        if is_unforeseen and (exchange := exchange_now()):
            exchange.handled, exchange.status = type(exception).__name__, FIRST_SERVER_ERROR
        return original(self, exception, *args, **kwargs)

    return wrapper


def _respond_to_error(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        finally:
            if exchange := exchange_now():
                exchange.status = 0  # the response will have one

    return wrapper


def _send(original: Function) -> Function:
    async def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if argument(args, kwargs, 0, "data") and "content-length" not in self.headers:
            note_chunk()
        return await original(self, *args, **kwargs)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    if module.__name__ == "sanic.asgi":
        patches.wrap(module.ASGIApp, "__call__", _under_asgi)
    elif module.__name__ == "sanic.response":
        patches.wrap(module.BaseHTTPResponse, "send", _send)
    elif module.__name__ == "sanic.handlers":
        patches.wrap(module.ErrorHandler, "_lookup", _error)
        patches.wrap(module.ErrorHandler, "response", _respond_to_error)
    else:
        patches.wrap(getattr(module, "HttpProtocolMixin", None), "_setup", _connect)
