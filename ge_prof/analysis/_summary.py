"""The figures of `ge-prof report`, as plain data. See schemas/report.json."""

from __future__ import annotations

from typing import Any

from ge_prof.analysis._groups import aggregate
from ge_prof.analysis._profile import Profile

VERSION = 1
SECTIONS = ("loads", "executions", "markers", "apis", "ops")

Summary = dict[str, Any]


def has_data(summary: Summary) -> bool:
    return any(summary[section] for section in SECTIONS)


def summarise(profile: Profile) -> Summary:
    summary: Summary = {"version": VERSION, **{section: [] for section in SECTIONS}}
    summary["loads"] = list(profile.loads)
    summary["executions"] = aggregate(profile.executions, {"model": "model"})
    summary["markers"] = aggregate(profile.markers, {"domain": "domain", "name": "name"})
    summary |= {"dropped": profile.dropped, "warnings": profile.warnings}
    if not has_data(summary) and not summary["warnings"]:
        summary["warnings"] = ["profiling was on, but no model was loaded and nothing was recorded"]
    return summary
