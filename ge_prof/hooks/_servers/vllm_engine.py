"""Hooks for vLLM's engine and workers: loads, the start-up and steps.

vllm-ascend replaces the classes of the scheduler and the worker, so it is their objects that are
wrapped.
"""

from __future__ import annotations

import time
import weakref
from functools import partial
from typing import Any

from ge_prof._in_process import process
from ge_prof._in_process._fast import Span, begin_batch
from ge_prof._in_process.loads import model_load
from ge_prof._in_process.native import lib, to_c
from ge_prof._in_process.patching import Function, Guard, Patches, argument
from ge_prof.hooks._loaders.reporting import reported

START_STEPS = {
    "determine_available_memory": "measuring memory for the cache",
    "initialize_from_config": "setting up the cache",
    "compile_or_warm_up_model": "warming up",
}
MOST_OPEN_STEPS = 64

guard = Guard("vLLM")
_loaded: dict[str, int | None] = {}  # the ids of this process's models, by their names


class _Shadow:
    """Stands in an object's dict for one of its methods. It holds the object weakly, as a circle
    would keep a model's memory; and it asks the class at each call, which may have been patched."""

    def __init__(self, owner: object, name: str, around: Function) -> None:
        self._owner, self._around, self.__name__ = weakref.ref(owner), around, name
        getattr(owner, name)
        self._own = vars(owner).get(name)
        setattr(owner, name, self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        owner = self._owner()
        method = self._own or getattr(type(owner), self.__name__).__get__(owner)
        return self._around(method, args, kwargs)


def _load(name: str, method: Function, args: Any, kwargs: Any) -> Any:
    with reported(model_load(name=name)) as load:
        result = method(*args, **kwargs)
    _loaded[name] = load.model_id
    return result


def _start_step(name: str, method: Function, args: Any, kwargs: Any) -> Any:
    began = time.monotonic_ns()
    try:
        return method(*args, **kwargs)
    finally:
        lib.ge_prof_private_note_start_step(to_c(name), time.monotonic_ns() - began)


def _init_worker(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        with guard:
            process.start_if_armed(on_device=False)
            name = str(self.vllm_config.model_config.model)
            _Shadow(self.worker, "load_model", partial(_load, name))
            for method, words in START_STEPS.items():
                _Shadow(self.worker, method, partial(_start_step, words))
        return result

    return wrapper


class _Steps:
    """They may overlap, so each is known by the object that describes it."""

    def __init__(self, model_id: int) -> None:
        self._model_id = model_id
        self._open: dict[int, Span] = {}

    def _begin(self, step: Any) -> None:
        if not (tokens := step.num_scheduled_tokens):
            return
        count, total, ids = len(tokens), step.total_num_scheduled_tokens, tokens
        shapes = f"{count} request{'s' * (count > 1)},{total} token{'s' * (total > 1)}"
        if total > count:
            most = max(tokens, key=tokens.get)
            if most not in step.scheduled_spec_decode_tokens:  # the reader takes it for the first
                shapes, ids = f"{shapes},{tokens[most]} of one prefill", [most, *tokens]
        self._open[id(step)] = begin_batch(self._model_id, shapes, ids)
        if len(self._open) > MOST_OPEN_STEPS:
            self._open.clear()
            raise LookupError("its steps do not end in update_from_output")

    def schedule(self, method: Function, args: Any, kwargs: Any) -> Any:
        step = method(*args, **kwargs)
        with guard:
            self._begin(step)
        return step

    def update(self, method: Function, args: Any, kwargs: Any) -> Any:
        if span := self._open.pop(id(argument(args, kwargs, 0, "scheduler_output")), None):
            span.__exit__(None, None, None)
        return method(*args, **kwargs)


def _init_engine(original: Function) -> Function:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        with guard:
            process.start_if_armed(on_device=False)
            name = str(self.vllm_config.model_config.model)
            if (model_id := _loaded.get(name)) is None:
                lib.ge_prof_private_name_remote_model(to_c(name))
            steps = _Steps(lib.GE_PROF_REMOTE_MODEL_ID if model_id is None else model_id)
            _Shadow(self.scheduler, "update_from_output", steps.update)
            _Shadow(self.scheduler, "schedule", steps.schedule)

    return wrapper


def patch(module: Any, patches: Patches) -> None:
    with guard:
        if module.__name__ == "vllm.v1.engine.core":
            patches.wrap(module.EngineCore, "__init__", _init_engine)
        elif wrapper := getattr(module, "WorkerWrapperBase", None):  # which has moved since 0.11
            wrapper.init_worker  # noqa: B018
            patches.wrap(wrapper, "init_worker", _init_worker)
