"""Prometheus's metrics, for all the workers of some folders together."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ge_prof._in_process.locks import is_locked
from ge_prof.analysis._columns.histograms import MIDDLES
from ge_prof.analysis._decode.identity import Identities
from ge_prof.analysis._decode.sources import Sources, distinct_models
from ge_prof.analysis._output.served import Key, Sum, add_series, running
from ge_prof.analysis._store.journal import Journal
from ge_prof.analysis._store.monitor.files import FILE_NAME, read_archives

BOUNDS = [float(f"{digits}e{power}") for power in range(-4, 2) for digits in (1, 2.5, 5)] + [100.0]
LABELS = {"execution": "model", "request": "route"}
SURROGATE = re.compile("[\ud800-\udfff]")

Entry = dict[str, Any]


def _label(name: object) -> str:
    return SURROGATE.sub("\ufffd", str(name))


def _all_totals(sources: Sources) -> list[tuple[Entry, Callable[[bool], Iterable[Entry]]]]:
    """The facts and the series of each, which may be asked for models alone.
     The archives are read last, so totals that are pruned
    meanwhile are in one or the other."""
    warnings: list[str] = []
    archives = [
        x
        for folder in sorted(sources.folders)
        for x in read_archives(folder, sources.memo, warnings)
    ]
    for warning in warnings:
        sources.warn(warning)
    pruned = {str(name) for archive in archives for name in archive.facts.get("latest", ())}
    monitors = (monitor for monitor in sources.monitors if monitor.name not in pruned)
    return [(one.facts, partial(one.series, False)) for one in archives] + [
        (monitor.totals | {"deaths": monitor.is_a_death}, monitor.each_series)
        for monitor in monitors
    ]


def _durations(sums: dict[Key, Sum]) -> Iterator[Metric]:
    ends = np.searchsorted(MIDDLES, np.array(BOUNDS) * 1e9, "right") - 1
    for kind, label in LABELS.items():
        durations = HistogramMetricFamily(
            f"ge_prof_{kind}_duration_seconds", f"The {kind}s that succeeded.", labels=[label]
        )
        failures = CounterMetricFamily(
            f"ge_prof_{kind}_failures", f"The {kind}s that failed.", labels=[label]
        )
        for name in sorted(str(name) for own, name in sums if own == kind):
            one = sums[kind, name]
            reached = np.cumsum(one.buckets)
            buckets = [*zip(map(str, BOUNDS), reached[ends].tolist()), ("+Inf", int(reached[-1]))]
            durations.add_metric([name], buckets, one.total_ns / 1e9)
            failures.add_metric([name], one.failed)
        yield from (durations, failures)


def _in_flight(sources: Sources) -> Iterator[Metric]:
    live = running(sources, with_dead=False)
    counts = GaugeMetricFamily("ge_prof_in_flight", "Work in live workers.", labels=["kind"])
    oldest = GaugeMetricFamily(
        "ge_prof_oldest_in_flight_seconds", "How long the oldest has lasted.", labels=["kind"]
    )
    for kind in ("request", "execution", "load"):
        ages = [work["duration_ns"] / 1e9 for work in live if work["kind"] == kind]
        counts.add_metric([kind], len(ages))
        oldest.add_metric([kind], max(ages, default=0))
    silence = max((monitor.silence_ns for monitor in sources.monitors), default=0) / 1e9
    yield from (counts, oldest)
    yield GaugeMetricFamily(
        "ge_prof_oldest_write_seconds", "The age of the stalest live worker's figures.", silence
    )


def _is_recording(journal: Journal) -> bool:
    events = [e["event"] for e in journal.events if e["event"] in ("capture_open", "capture_close")]
    return events[-1:] == ["capture_open"]


def _loads(sources: Sources, totals: list[Entry]) -> Iterator[Metric]:
    """A worker with no monitor is known from its journal, for as long as that is kept."""
    pruned = (FILE_NAME.fullmatch(str(name)) for one in totals for name in one.get("latest", ()))
    monitored = {m.process for m in sources.monitors} | {name[4] for name in pruned if name}
    others = [journal for journal in sources.journals if journal.token not in monitored]
    failed = sum(x["result"] == "failed" for journal in others for x in journal.loads.values())
    live = [
        j for j in sources.journals if is_locked(j.path.with_name(j.path.name.replace(".old", "")))
    ]
    loads = [x for j in live for x in j.loads.values() if "unload_ns" not in x and "start_ns" in x]
    states = Counter(load["result"] for load in loads)
    latest = GaugeMetricFamily(
        "ge_prof_model_load_duration_seconds",
        "How long the latest load of each loaded model took.",
        labels=["model"],
    )
    timed = [x for x in loads if x["result"] == "ok" and x.get("duration_ns") is not None]
    timed.sort(key=lambda load: load["start_ns"])
    for name, load in {_label(x["model"] or x.get("model_id")): x for x in timed}.items():
        latest.add_metric([name], load["duration_ns"] / 1e9)
    yield latest
    failed += sum(one.get("failed_loads", 0) for one in totals)
    dropped = sum(journal.dropped for journal in others) + sum(
        one.get("dropped", 0) for one in totals
    )
    recording = sum(m.is_alive and m.totals.get("recording") is True for m in sources.monitors)
    recording += sum(_is_recording(journal) for journal in live if journal.token not in monitored)
    yield CounterMetricFamily("ge_prof_model_load_failures", "Loads that failed.", failed)
    yield CounterMetricFamily("ge_prof_dropped_records", "Records that were lost.", dropped)
    yield GaugeMetricFamily("ge_prof_loaded_models", "Models in live workers.", states["ok"])
    yield GaugeMetricFamily("ge_prof_loading_models", "Loads in progress.", states["unfinished"])
    yield GaugeMetricFamily("ge_prof_recording", "Workers whose capture is recording.", recording)
    yield GaugeMetricFamily("ge_prof_workers", "Workers that are alive.", len(live))


def metrics(sources: Sources) -> Iterator[Metric]:
    totals = _all_totals(sources)
    archived = distinct_models(series(True) for facts, series in totals if facts.get("latest"))
    loads = [load for journal in sources.journals for load in journal.loads.values()]
    identities = Identities(archived + sources.served_models + loads)
    label = cache(_label)

    def key_of(one: Entry) -> Key:
        return one["kind"], label(
            identities.label(one) if one["kind"] == "execution" else one["name"]
        )

    items = ((key_of(one), one) for _, series in totals for one in series(False))
    yield from _durations(add_series(items, sources.warn))
    yield from _in_flight(sources)
    yield from _loads(sources, [facts for facts, _ in totals])
    deaths = sum(facts.get("deaths", 0) for facts, _ in totals)
    yield CounterMetricFamily(
        "ge_prof_worker_deaths", "Monitored workers that ended with no exit or deinit.", deaths
    )
