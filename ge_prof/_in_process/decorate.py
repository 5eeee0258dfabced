"""A span as a decorator. The wrapper is of the function's own kind, since frameworks look."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Span(Protocol):
    def _fresh(self) -> AbstractContextManager[Any]: ...


def decorate(span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
    """Each call gets a span of its own. A generator's runs from its first item to its end."""
    fresh = span._fresh

    def plain(*args: Any, **kwargs: Any) -> Any:
        with fresh():
            return function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with fresh():
            return await function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with fresh():
            return (yield from function(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with fresh():
            inner = function(*args, **kwargs)
            # The wrapper closes it; an event loop that knew of it would close it at the same time.
            hooks = sys.get_asyncgen_hooks()
            sys.set_asyncgen_hooks(None, None)
            step = inner.asend(None)
            sys.set_asyncgen_hooks(*hooks)
            while True:  # what `yield from` would do, if these had it
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(span, function.__func__))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"only a function can be decorated, not {type(function).__name__}")
    wrapper: Callable[..., Any] = plain
    if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    return functools.wraps(function)(wrapper)
