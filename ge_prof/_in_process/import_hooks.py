"""Patches others' modules: now if it is imported, and otherwise when it is."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ge_prof._in_process._fast import is_monitoring
from ge_prof._in_process.late_imports import late
from ge_prof._in_process.patching import Patches, quietly

POOLS = dict.fromkeys(
    ["concurrent.futures.thread", "multiprocessing.pool", "anyio.to_thread"],
    "ge_prof._in_process.pools",
)


class _Loader:
    """Stands in for a module's loader until the module runs, and then puts the real one back."""

    def __init__(self, real: Any, finder: _Finder) -> None:
        self._real = real
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        spec = module.__spec__
        module.__loader__ = spec.loader = self._real
        self._real.exec_module(module)
        self._finder.patch(spec.name, sys.modules.get(spec.name, module))


class _Finder:
    def __init__(self) -> None:
        self.patches = Patches()
        self.hooks: dict[str, str] = {}
        self._asking = threading.local()

    def patch(self, name: str, module: ModuleType) -> None:
        if name in self.hooks:
            with quietly:
                late(self.hooks[name]).patch(module, self.patches)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Another tool's finder may ask all the finders in turn, as this one does.
        if name not in self.hooks or getattr(self._asking, "now", False):
            return None
        self._asking.now = True
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._asking.now = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec


_finder = _Finder()
patches = _finder.patches


def install(hooks: dict[str, str]) -> None:
    """`hooks` maps a module to one of ours, which has `patch(module, patches)`."""
    _finder.hooks |= hooks
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    for name in hooks:
        if (module := sys.modules.get(name)) is not None:
            _finder.patch(name, module)


def uninstall() -> None:
    _finder.hooks = {}
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
    _finder.patches.undo()
    if is_monitoring():
        install(POOLS)


def uninstall_if_only_pools() -> None:
    if _finder.hooks.keys() <= POOLS.keys():
        uninstall()
