"""Hooks for Django, under WSGI and ASGI."""

from __future__ import annotations

import sys
from typing import Any

from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof.hooks._servers import asgi, wsgi
from ge_prof.hooks._servers.exchange import exchange_now
from ge_prof.hooks._servers.on_loop import in_steps


def _resolve(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        match = original(*args, **kwargs)
        if exchange := exchange_now():
            with quietly:
                exchange.name("/" + match.route.removeprefix("^").removesuffix("$"))
        return match

    return wrapper


def _uncaught(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (exchange := exchange_now()) and (kind := sys.exc_info()[0]):
            exchange.handled = kind.__name__
        return original(*args, **kwargs)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    part = module.__name__.rpartition(".")[2]
    if part == "base":
        patches.wrap(module.BaseHandler, "resolve_request", _resolve)
        patches.wrap(module.BaseHandler, "get_response_async", in_steps)
    elif part == "exception":
        patches.wrap(module, "handle_uncaught_exception", _uncaught)
    elif part == "wsgi":
        patches.wrap(module.WSGIHandler, "__call__", wsgi.application)
    else:
        patches.wrap(module.ASGIHandler, "__call__", asgi.application)
