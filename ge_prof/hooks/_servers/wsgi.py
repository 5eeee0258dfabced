"""Hooks for WSGI: Flask under any server, and any other app under gunicorn."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

from ge_prof._in_process._fast import request_end, request_name
from ge_prof._in_process.current import current, unclaimed
from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof._in_process.process import start_if_monitored
from ge_prof.hooks._servers.headers import KEY, begin, route_name

WSGI_WORKERS = {f"gunicorn.workers.{name}" for name in ("sync", "gthread", "base_async")}

Environ = dict[str, Any]


class _Exchange:
    def __init__(self, environ: Environ, start_response: Function) -> None:
        given = environ.get("HTTP_X_REQUEST_ID")
        given = given and given.encode("latin-1", "replace")
        self.request = begin(None, given, environ.get("HTTP_TRACEPARENT"), 0)
        self._start_response, self._status = start_response, ""
        self.handled: str | None = None  # an exception that the framework made a response of
        unclaimed.add(self.request)

    def start_response(self, status: str, *more: Any, **named: Any) -> Any:
        self._status = status
        return self._start_response(status, *more, **named)

    def call(self, function: Function, *args: Any) -> Any:
        token = current.set(self.request)
        try:
            return function(*args)
        except BaseException as error:
            self.end(None if isinstance(error, StopIteration) else type(error).__name__)
            raise
        finally:
            current.reset(token)

    def end(self, failure: str | None = None) -> None:
        request, self.request = self.request, 0
        if not failure and self._status[:1] == "5":
            failure = self.handled or f"status {self._status[:3]}"
        unclaimed.discard(request)
        request_end(request, failure)


class _Body:
    """The request lasts until this has been read, closed or dropped."""

    def __init__(self, exchange: _Exchange, body: Any) -> None:
        self._exchange, self._body = exchange, body
        self._items: Iterator[bytes] | None = None

    def __iter__(self) -> _Body:
        return self

    def __next__(self) -> Any:
        if self._items is None:
            self._items = self._exchange.call(iter, self._body)
        return self._exchange.call(next, self._items)

    def close(self) -> None:
        self._exchange.end()
        if hasattr(self._body, "close"):
            self._body.close()

    def __del__(self) -> None:
        if self._exchange.request:
            self._exchange.end()


def _end_at_close(exchange: _Exchange, file: Any) -> None:
    try:
        file.close = _Body(exchange, SimpleNamespace(close=file.close)).close
    except AttributeError:
        exchange.end()


def _serve(app: Function, environ: Environ, start_response: Function) -> Any:
    if KEY in environ or not start_if_monitored():
        return app(environ, start_response)
    environ[KEY] = exchange = _Exchange(environ, start_response)
    try:
        body = exchange.call(app, environ, exchange.start_response)
    finally:
        environ.pop(KEY, None)
    # The server has faster ways with these, for which it must see their types.
    if isinstance(body, (list, tuple)):
        exchange.end()
        return body
    if type(body) is environ.get("wsgi.file_wrapper"):
        _end_at_close(exchange, body)
        return body
    return _Body(exchange, body)


def _flask_app(original: Function) -> Function:
    def wrapper(self: object, environ: Environ, start_response: Function) -> Any:
        return _serve(partial(original, self), environ, start_response)

    return wrapper


def _flask_dispatch(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with quietly:
            if current.get():
                request = sys.modules["flask"].request._get_current_object()
                if KEY in request.environ and request.url_rule:
                    name = route_name(request.method, request.url_rule.rule)
                    request_name(request.environ[KEY].request, name, None)
        return original(*args, **kwargs)

    return wrapper


def _flask_exception(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with quietly:
            if current.get() and (exchange := sys.modules["flask"].request.environ.get(KEY)):
                exchange.handled = type(args[-1]).__name__
        return original(*args, **kwargs)

    return wrapper


def _load_in_gunicorn(original: Function) -> Function:
    def wrapper(self: Any) -> None:
        original(self)
        with quietly:
            is_wsgi = any(base.__module__ in WSGI_WORKERS for base in type(self).__mro__)
            if is_wsgi and start_if_monitored():
                self.wsgi = partial(_serve, self.wsgi)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    patches.wrap(getattr(module, "Worker", None), "load_wsgi", _load_in_gunicorn)
    flask = getattr(module, "Flask", None)
    patches.wrap(flask, "__call__", _flask_app)
    patches.wrap(flask, "full_dispatch_request", _flask_dispatch)
    patches.wrap(flask, "handle_exception", _flask_exception)
