"""Hooks for Starlette and FastAPI."""

from __future__ import annotations

from typing import Any

from ge_prof._in_process.patching import Function, Patches
from ge_prof.hooks._servers.asgi import Scope, application
from ge_prof.hooks._servers.exchange import exchange_now
from ge_prof.hooks._servers.on_loop import in_steps
from ge_prof.hooks._servers.steps import NOT_STEPPING, stepping


def _template(route: Any, scope: Scope) -> str:
    # There the prefixes of FastAPI's included routers are added.
    included = scope["fastapi"].get("effective_route_context") if "fastapi" in scope else None
    is_included = included is not None and getattr(included, "original_route", None) is route
    template: str = getattr(included if is_included else route, "path", None) or route.path
    return template


def _route(original: Function) -> Function:
    """This runs in the handler's own task, which a middleware may have started."""

    async def wrapper(self: Any, scope: Scope, receive: Function, send: Function) -> Any:
        if exchange := exchange_now():
            exchange.name(_template(self, scope))
            if exchange.step_began == NOT_STEPPING:
                return await stepping(exchange, original(self, scope, receive, send))
        return await original(self, scope, receive, send)

    return wrapper


def _mount(original: Function) -> Function:
    async def wrapper(self: Any, scope: Scope, receive: Function, send: Function) -> Any:
        if exchange := exchange_now():
            exchange.prefix += self.path
            exchange.name("/{path}", is_final=False)
        return await original(self, scope, receive, send)

    return wrapper


def _stream(original: Function) -> Function:
    """This may have a task of its own, and a middleware may end its response as if all is well."""
    stepped = in_steps(original)

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return await stepped(*args, **kwargs)
        except Exception as error:
            if exchange := exchange_now():
                exchange.end(error)
            raise

    return wrapper


PATCHES = {
    "starlette.applications": [("Starlette", "__call__", application)],
    "starlette.middleware.base": [("BaseHTTPMiddleware", "__call__", in_steps)],
    "starlette.routing": [("Route", "handle", _route), ("Mount", "handle", _mount)],
    "starlette.responses": [("StreamingResponse", "stream_response", _stream)],
    "fastapi.routing": [("APIRoute", "handle", _route)],
}


def patch(module: Any, patches: Patches) -> None:
    for owner, name, wrapper_of in PATCHES[module.__name__]:
        if name in vars(getattr(module, owner, object)):
            patches.wrap(getattr(module, owner), name, wrapper_of)
