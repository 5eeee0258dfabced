"""The models of a loader whose objects have no ids."""

from __future__ import annotations

import weakref

from ge_prof._in_process._fast import expect_hooked_calls
from ge_prof._in_process.current import enclosing
from ge_prof._in_process.loads import ModelLoad, report_model_unload
from ge_prof._in_process.patching import quietly


def count_each_call_once() -> None:
    """From now on, a hooked call within an `execute` block counts as that execution."""
    expect_hooked_calls(enclosing)


class Sessions:
    def __init__(self) -> None:
        self.loads: dict[int, ModelLoad] = {}

    def add(self, session: object, load: ModelLoad) -> None:
        with quietly:
            self.remove(id(session))
            weakref.finalize(session, self.remove, id(session)).atexit = False
            self.loads[id(session)] = load

    def remove(self, key: int) -> None:
        with quietly:
            if load := self.loads.pop(key, None):
                report_model_unload(load.model_id)

    def remove_all(self) -> None:
        for key in list(self.loads):
            self.remove(key)

    def id_of(self, session: object) -> int | None:
        load = self.loads.get(id(session))
        return load.model_id if load else None
