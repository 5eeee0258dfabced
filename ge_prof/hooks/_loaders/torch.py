"""Hooks for transformers' loads, and for the outermost call of a torch module.

A module's call asks it for `_compiled_call_impl`, and calls that if there is one. So a descriptor
of that name in its class can time it, with nothing in the module for a pickle or a copy to take,
and nothing for torch.compile to trace.
"""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any

from ge_prof._in_process import import_hooks
from ge_prof._in_process._fast import call_timed_enclosing, call_timed_queueing
from ge_prof._in_process.loads import ModelLoad, model_load
from ge_prof._in_process.patching import Function, Guard, Patches, argument
from ge_prof.hooks._loaders.reporting import reported
from ge_prof.hooks._loaders.sessions import Sessions, count_each_call_once

SLOT, COMPILER = "_compiled_call_impl", "torch._dynamo.eval_frame"

_sessions, _guard = Sessions(), Guard("torch")


def _call(model_id: int | None, call: Function, /, *args: Any, **kwargs: Any) -> Any:
    torch, tensors, is_queued = sys.modules["torch"], [], False
    if torch._C._get_tracing_state() or getattr(torch.compiler, "_is_exporting_flag", False):
        return call(*args, **kwargs)  # it is being traced, and not run
    for value in (*args, *kwargs.values()):
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            is_queued = is_queued or not value.is_cpu
    if is_queued:
        return call_timed_queueing(model_id, call, args, kwargs, tensors)
    return call_timed_enclosing(model_id, call, args, kwargs, tensors, 1)


class _Slot:
    """`Module.compile` may put a function of its own there."""

    def __get__(self, module: Any, kind: type | None = None) -> Any:
        compiled = None if module is None else vars(module).get(SLOT)
        if (load := _sessions.loads.get(id(module))) is None:
            return compiled
        return partial(_call, load.model_id, compiled or module._call_impl)

    def __set__(self, module: object, value: object) -> None:
        vars(module)[SLOT] = value


def _hide_from_compiler(compiler: Any) -> None:
    """It would compile the first frames that it meets, which are then ours."""
    for function in (_call, _Slot.__get__):
        compiler.skip_code(function.__code__)


def follow(module: Any, load: ModelLoad) -> None:
    with _guard:
        getattr(type(module), SLOT)  # which came with torch 2.1
        count_each_call_once()
        import_hooks.install({COMPILER: __name__})
        import_hooks.patches.put(type(module), SLOT, _Slot())
        _sessions.add(module, load)


def _from_pretrained(original: Function) -> Function:
    def wrapper(kind: type, /, *args: Any, **kwargs: Any) -> Any:
        source = argument(args, kwargs, 0, "pretrained_model_name_or_path")
        name = os.fspath(source) if isinstance(source, (str, os.PathLike)) else ""
        if os.path.isdir(name):
            name = os.path.basename(os.path.abspath(name))
        with reported(model_load(name=name or kind.__name__)) as load:
            result = original(kind, *args, **kwargs)
        follow(result[0] if isinstance(result, tuple) else result, load)
        return result

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    with _guard:
        if module.__name__ == COMPILER:
            _hide_from_compiler(module)
        else:
            patches.wrap(module.PreTrainedModel, "from_pretrained", _from_pretrained)
