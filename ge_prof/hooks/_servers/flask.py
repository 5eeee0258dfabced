"""Hooks for Flask.

A prefix at which the app is mounted is added to the route if the program or its config names
it, and not if a proxy or a client does.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof.hooks._servers.exchange import exchange_now
from ge_prof.hooks._servers.wsgi import Environ, application

MAX_MOUNTS = 1024

# Where the program has mounted apps. Any other SCRIPT_NAME may come from a client, or name a user.
_mounts: set[str] = set()


def _prefix(app: Any, environ: Environ) -> str:
    prefix: str = environ.get("SCRIPT_NAME", "")
    if not prefix or prefix in _mounts:
        return prefix
    configured = os.environ.get("SCRIPT_NAME"), app.config.get("APPLICATION_ROOT")
    is_of_uwsgi = prefix in getattr(sys.modules.get("uwsgi"), "applications", ())
    return prefix if prefix in configured or is_of_uwsgi else ""


def _dispatch(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if exchange := exchange_now():
            with quietly:
                request = sys.modules["flask"].request._get_current_object()
                if request.url_rule:
                    exchange.prefix = exchange.prefix or _prefix(args[0], request.environ)
                    exchange.name(request.url_rule.rule)
        return original(*args, **kwargs)

    return wrapper


def _exception(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if exchange := exchange_now():
            exchange.handled = type(args[-1]).__name__
        return original(*args, **kwargs)

    return wrapper


def _mounted(original: Function) -> Function:
    def wrapper(self: Any, environ: Environ, start_response: Function) -> Any:
        with quietly:
            above = environ.get("SCRIPT_NAME", "")
            if (
                len(_mounts) < MAX_MOUNTS
                and isinstance(self.mounts, dict)
                and (not above or above in _mounts)
            ):
                _mounts.update(above + mount for mount in self.mounts)
        return original(self, environ, start_response)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    if hasattr(module, "DispatcherMiddleware"):
        patches.wrap(module.DispatcherMiddleware, "__call__", _mounted)
    if hasattr(module, "Flask"):
        patches.wrap(module.Flask, "__call__", application)
        patches.wrap(module.Flask, "full_dispatch_request", _dispatch)
        patches.wrap(module.Flask, "handle_exception", _exception)
