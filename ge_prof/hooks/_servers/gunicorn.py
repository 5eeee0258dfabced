"""Hooks for any WSGI app under gunicorn, or under gevent's own server. The app is left alone."""

from __future__ import annotations

import traceback
from functools import partial
from typing import Any

from ge_prof._in_process.current import current
from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.exchange import exchange_now
from ge_prof.hooks._servers.wsgi import WsgiExchange, ids_of, status_of

SERVERS = ("gunicorn.", "gevent.pywsgi")
BELOW_SERVERS = ("socket", "ssl", "gevent.", "eventlet.")
WORKERS = ("SyncWorker", "ThreadWorker", "AsyncWorker")


class _Exchange(WsgiExchange):
    response: Any = None  # the server's object, which has the status

    def run(self, work: Function) -> Any:
        token, error = current.set(self.request), None
        try:
            return work()
        except BaseException as raised:
            # With StopIteration, gunicorn closes a connection whose response it cannot finish.
            error = raised
            while isinstance(error, StopIteration):
                error = error.__context__
            raise
        finally:
            current.reset(token)
            with quietly:
                self.status = status_of(getattr(self.response, "status", ""))
                has_gone = _is_of_connection(error)
                self.end(None if has_gone else error, has_gone)
            del error


def _is_of_connection(error: BaseException | None) -> bool:
    """Whether the server met it on its client's socket, and not the app on one of its own."""
    if not isinstance(error, OSError):
        return False
    modules = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    above = (
        x for x in reversed(modules) if x.startswith(SERVERS) or not x.startswith(BELOW_SERVERS)
    )
    return next(above, "").startswith(SERVERS)


def _handle(place: int, original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= place or not start_if_monitored():
            return original(*args, **kwargs)
        headers = dict(args[place].headers)
        given = headers.get("X-REQUEST-ID")
        exchange = _Exchange(
            args[place].method,
            given and given.encode("latin-1", "replace"),
            headers.get("TRACEPARENT"),
        )
        return exchange.run(partial(original, *args, **kwargs))

    return wrapper


def _create(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        if isinstance(exchange := exchange_now(), _Exchange):
            exchange.response = made[0]
        return made

    return wrapper


def _write(length: str, original: Function) -> Function:
    def wrapper(self: Any, data: bytes) -> Any:
        result = original(self, data)
        is_open_ended = data and getattr(self, length, 0) is None
        if is_open_ended and isinstance(exchange := exchange_now(), _Exchange):
            exchange.wrote()
        return result

    return wrapper


def _run_in_gevent(original: Function) -> Function:
    def wrapper(self: Any) -> Any:
        if not start_if_monitored():
            return original(self)
        exchange = _Exchange(*ids_of(self.environ))
        exchange.response = self
        return exchange.run(partial(original, self))

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    if module.__name__ == "gunicorn.http.wsgi":
        patches.wrap(module, "create", _create)
        patches.wrap(module.Response, "write", partial(_write, "response_length"))
    if handler := getattr(module, "WSGIHandler", None):
        patches.wrap(handler, "run_application", _run_in_gevent)
        patches.wrap(handler, "write", partial(_write, "provided_content_length"))
    for name in filter(vars(module).__contains__, WORKERS):
        for method in ("handle_request", "handle_http2_request"):
            place = 1 if name == "ThreadWorker" else 2  # of the request
            patches.wrap(getattr(module, name), method, partial(_handle, place))
