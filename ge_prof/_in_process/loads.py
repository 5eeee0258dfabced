"""Reporting model loads. These work while profiling is off, so later captures know the models."""

from __future__ import annotations

import os
from contextvars import ContextVar

from ge_prof._in_process import process
from ge_prof._in_process.current import current
from ge_prof._in_process.errors import describe_failure
from ge_prof._in_process.native import (
    NO_DEVICE,
    NO_MODEL_ID,
    ffi,
    flush_log,
    from_c,
    lib,
    path_from_c,
    path_to_c,
    to_c,
    warn,
)
from ge_prof._in_process.snapshots import Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any


def whole_number(value: Any, low: int, high: int) -> int | None:
    """`value` as an int in [low, high), or None. It may be one of numpy's integers."""
    try:
        number: int = value.__index__()
    except (AttributeError, TypeError):
        return None
    return number if low <= number < high else None


def _checked_id(model_id: object) -> int:
    number = whole_number(model_id, 0, NO_MODEL_ID)
    if number is None:
        raise ValueError(f"a model id is a whole number from 0 to {NO_MODEL_ID - 1}: {model_id!r}")
    return number


def _name_to_c(name: str | bytes | None) -> Any:
    return path_to_c(name) if isinstance(name, bytes) else to_c(name if name is None else str(name))


class ModelLoad:
    """Times one load. See `model_load`."""

    model_id: int | None
    """Set it to the runtime's id. Left as None, it gets an id of ge_prof's when the block ends."""
    code: int | None
    """Set it to the loader's return code. Anything but 0 or None is a failure."""

    def __init__(self, path: Any, name: str | None, device: int | None) -> None:
        self.model_id = None
        self.code = 0
        self._path = path_to_c(path)
        self._name = _name_to_c(name)
        number = whole_number(device, 0, 2**31)
        self._device = NO_DEVICE if number is None else number
        self._load = 0
        self._outer: ModelLoad | None = None

    def _begin(self) -> int:
        load: int = lib.ge_prof_load_begin(self._path, self._name, self._device)
        return load

    def __enter__(self) -> ModelLoad:
        process.start_if_armed(on_device=False)
        self._outer = unclaimed_load.get()
        unclaimed_load.set(self)
        before = lib.ge_prof_request_adopt(current.get())
        self._load = self._begin()
        lib.ge_prof_request_adopt(before)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        unclaimed_load.set(self._outer)
        cause = describe_failure(error)
        code = 0 if self.code is None else whole_number(self.code, -(2**63), 2**63)
        if code is None and cause is None:
            cause = f"code {self.code!r}"
        given = whole_number(self.model_id, 0, NO_MODEL_ID)
        model_id = lib.ge_prof_load_end(
            self._load, NO_MODEL_ID if given is None else given, code or 0, to_c(cause)
        )
        self._load = 0
        if model_id != NO_MODEL_ID and self.model_id is None:
            self.model_id = model_id
        elif model_id != NO_MODEL_ID and given is None:
            warn(f"{self.model_id!r} is not a model id, so the model is reported as {model_id}")
        flush_log()


class MemoryLoad(ModelLoad):
    """`data` is the model's bytes, which must last until the block is entered, or their address."""

    def __init__(self, data: Any, size: int, device: int | None) -> None:
        super().__init__(None, None, device)
        self._data, self._size = data, size

    def _begin(self) -> int:
        data, self._data = self._data, None
        pointer = ffi.cast("void *", data) if isinstance(data, int) else ffi.from_buffer(data)
        load: int = lib.ge_prof_load_begin_memory(pointer, self._size, self._name, self._device)
        return load


# The `model_load` block that this code is inside. A hooked loader fills that in, rather than
# reporting the same load a second time.
unclaimed_load: ContextVar[ModelLoad | None] = ContextVar("unclaimed_load", default=None)


def model_load(
    path: str | bytes | os.PathLike[Any] | None = None,
    name: str | None = None,
    device: int | None = None,
) -> ModelLoad:
    """Reports the load that runs inside the block. An exception or a non-zero code is a failure.

        with ge_prof.model_load("det.om") as load:
            load.model_id, load.code = acl.mdl.load_from_file("det.om")

    The model is called `name`, else the file's stem. The device defaults to the one that this
    thread last set, else the only one that is open. A file that is missing, cut short or not an
    OM gets a note, and the load goes ahead.
    """
    return ModelLoad(path, name, device)


def report_model_load(model_id: int, name: str | None) -> None:
    """Reports a load that has succeeded, with no duration: GE's one-call form."""
    process.start_if_armed(on_device=False)
    lib.ge_prof_model_report_load(_checked_id(model_id), _name_to_c(name))
    flush_log()


def report_model_unload(model_id: int | None) -> None:
    """Reports an unload. An unknown id is ignored."""
    if (number := whole_number(model_id, 0, NO_MODEL_ID)) is not None:
        lib.ge_prof_model_report_unload(number)
        flush_log()


def _known(number: int) -> int | None:
    return None if number < 0 else number


def models() -> list[Model]:
    """The models that are loaded or loading, oldest first."""
    array = lib.ge_prof_models_get()
    if not array:
        raise MemoryError
    result: list[Model] = []
    try:
        while raw := array[len(result)]:
            result.append(
                Model(
                    model_id=None if raw.loading else raw.model_id,
                    name=from_c(raw.name),
                    loading=raw.loading,
                    path=path_from_c(raw.path),
                    size=_known(raw.size),
                    soc=from_c(raw.soc),
                    device=_known(raw.device),
                    pid=raw.pid,
                    start_ns=raw.start_ns,
                    duration_ns=_known(raw.duration_ns),
                    note=from_c(raw.note),
                )
            )
    finally:
        lib.ge_prof_models_free(array)
    return result
