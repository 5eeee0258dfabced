"""Hooks for the calls by which pyACL is told the shapes of a dataset."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ge_prof._in_process.native import lib
from ge_prof._in_process.patching import Function, Patches, quietly
from ge_prof.hooks._loaders.pyacl_calls import Calls, Wrap

WHOLE, MOST_DESCRIPTIONS = -1, 4096

_set_shape = lib.ge_prof_private_acl.set_shape
_described: dict[int, list[int]] = {}


def _set(dataset: int, dims: Iterable[Any], place: int = WHOLE, word: bytes = b"") -> None:
    numbers = list(map(int, dims))
    _set_shape(dataset, place, word, numbers, len(numbers))


def _describe(description: int, dims: Iterable[Any]) -> None:
    _described.pop(description, None)
    if len(_described) >= MOST_DESCRIPTIONS:
        del _described[next(iter(_described))]
    _described[description] = list(dims)


def _then(note: Callable[..., object]) -> Wrap:
    """`note` gets the arguments of a call that succeeds."""

    def wrapper_of(original: Function) -> Function:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            with quietly:
                if not (result[-1] if isinstance(result, tuple) else result):
                    note(*args)
            return result

        return wrapper

    return wrapper_of


def _create(original: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        description = original(*args, **kwargs)
        with quietly:
            _describe(description, args[1])
        return description

    return wrapper


def _destroy_dataset(original: Function) -> Function:
    """First, since another thread may be given this address at once."""
    guard, forget = quietly, _set_shape  # a __del__ may call after this module's names are cleared

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with guard:
            if args and type(args[0]) is int and args[0] > 0:
                forget(args[0], -1, b"", [], 0)
        return original(*args, **kwargs)

    return wrapper


NOTES: dict[str, Callable[..., object]] = {
    "mdl.set_dynamic_batch_size": lambda _, dataset, __, size: _set(
        dataset, [size], word=b"batch "
    ),
    "mdl.set_dynamic_hw_size": lambda _, dataset, __, *sides: _set(dataset, sides),
    "mdl.set_input_dynamic_dims": lambda _, dataset, __, given: _set(
        dataset, given["dims"][: given.get("dimCount")]
    ),
    "mdl.set_dataset_tensor_desc": lambda dataset, description, place: _set(
        dataset, _described.get(description, ()), place
    ),
    "set_tensor_shape": _describe,
}


def patch(acl: Any, patches: Patches, calls: Calls) -> None:
    patches.wrap(acl, "create_tensor_desc", _create)
    calls.wrap("mdl.destroy_dataset", _destroy_dataset)
    for name, note in NOTES.items():
        calls.wrap(name, _then(note))
