"""Read-only views of the module's state."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Snapshot:
    """A frozen record. `dataclasses` alone would take longer to import than all of ge_prof."""

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def as_dict(self) -> dict[str, Any]:
        """The fields, ready for `json.dumps`."""
        return dict(vars(self))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is read-only")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class Status(_Snapshot):
    """What is being recorded, and if nothing, why."""

    recording: bool
    """Between the collector's START and its STOP."""
    collector: str | None
    """`cann`, `cann-nano`, `embedded` or `direct`."""
    owner: str | None
    """Who opened the capture: `self` or `other`."""
    output: str | None
    """The folder of the open capture, else of the last one, where known."""
    journal: str | None
    """The journal's file, while it is on."""
    dropped: int
    """Records lost by this process. With CANN's collectors, a lower bound."""
    failed_loads: int
    """Loads that have failed in this process, whether or not anything was recording."""
    reason: str | None
    """Why nothing, or not everything, is recorded."""


class Model(_Snapshot):
    """A model that is loaded or loading. What is not known is None."""

    model_id: int | None
    name: str | None
    loading: bool
    path: str | None
    size: int | None
    soc: str | None
    device: int | None
    pid: int
    """Of the process that loaded it: after a fork, the parent."""
    start_ns: int
    """Since the Unix epoch."""
    duration_ns: int | None
    note: str | None
    """What is odd about its file."""
