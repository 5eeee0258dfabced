"""A report's findings, the most time at stake first."""

from __future__ import annotations

from typing import Any

from ge_prof.cli._views.findings import devices, operators, ranks


def findings(summary: dict[str, Any]) -> list[dict[str, Any]]:
    found = [x for source in (operators, devices, ranks) for x in source.findings(summary)]
    return [x._asdict() for x in sorted(found, key=lambda x: -(x.duration_ns or 0))]
