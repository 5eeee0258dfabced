"""Hooks for torch_npu's start, so that its process profiles, and knows its device."""

from __future__ import annotations

from typing import Any

from ge_prof._in_process.native import lib
from ge_prof._in_process.patching import Function, Guard, Patches
from ge_prof._in_process.session import set_device
from ge_prof.hooks._loaders.reporting import between_stops

_guard = Guard("torch_npu")


def patch(npu: Any, patches: Patches) -> None:
    choosing: list[bool] = []  # within set_device, the current device is not yet the program's

    def note(device: int) -> None:
        lib.ge_prof_private_note_acl_init(lib.GE_PROF_ACL_PERHAPS)
        set_device(device)

    def lazy_init(original: Function) -> Function:
        """Most of its functions call this, and it calls itself."""

        def wrapper() -> None:
            if is_initialized():
                return original()  # type: ignore[no-any-return]
            original()
            with _guard:
                if is_initialized() and not choosing:
                    note(npu.current_device())
            return None

        return wrapper

    def choose(original: Function) -> Function:
        call = between_stops(original)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            choosing.append(True)
            try:
                result = call(*args, **kwargs)
            finally:
                choosing.pop()
            with _guard:
                if (device := npu._get_device_index(*args, *kwargs.values(), optional=True)) >= 0:
                    note(device)
            return result

        return wrapper

    with _guard:
        is_initialized = npu.is_initialized
        patches.wrap(npu, "_lazy_init", lazy_init)
        patches.wrap(npu, "set_device", choose)
