"""Prometheus's metrics, for all the workers of some folders together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from ge_prof._in_process.locks import is_locked
from ge_prof.analysis._columns.histograms import MIDDLES
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._decode.lasting_labels import LastingLabels
from ge_prof.analysis._decode.sources import Sources, distinct_models
from ge_prof.analysis._output.acl_errors import by_call_and_code
from ge_prof.analysis._output.served import Key, Sum, add_series, running
from ge_prof.analysis._output.tallies import Tallies
from ge_prof.analysis._store.journal import Journal

BOUNDS = [float(f"{digits}e{power}") for power in range(-4, 2) for digits in (1, 2.5, 5)] + [100.0]
LABELS = {"execution": "model", "request": "route"}
COUNTERS = {
    "failed_loads": ("ge_prof_model_load_failures", "Loads that failed."),
    "dropped": ("ge_prof_dropped_records", "Records that were lost."),
    "deaths": ("ge_prof_worker_deaths", "Monitored workers that ended with no exit or deinit."),
}


def _histogram(metric: str, meaning: str, label: str, sums: dict[str, Sum]) -> Metric:
    ends = np.searchsorted(MIDDLES, np.array(BOUNDS) * 1e9, "right") - 1
    family = HistogramMetricFamily(metric, meaning, labels=[label])
    for name, one in sums.items():
        reached = np.cumsum(one.buckets)
        buckets = [*zip(map(str, BOUNDS), reached[ends].tolist()), ("+Inf", int(reached[-1]))]
        family.add_metric([name], buckets, one.total_ns / 1e9)
    return family


def _durations(sums: dict[Key, Sum]) -> Iterator[Metric]:
    def of_kind(kind: str) -> dict[str, Sum]:
        return {name: sums[kind, name] for name in sorted(str(x) for own, x in sums if own == kind)}

    for kind, label in LABELS.items():
        yield _histogram(
            f"ge_prof_{kind}_duration_seconds", f"The {kind}s that succeeded.", label, of_kind(kind)
        )
        failures = CounterMetricFamily(
            f"ge_prof_{kind}_failures", f"The {kind}s that failed.", labels=[label]
        )
        for name, one in of_kind(kind).items():
            failures.add_metric([name], one.failed)
        yield failures
    yield _histogram(
        "ge_prof_first_chunk_seconds",
        "Until a streamed response's first chunk.",
        "route",
        of_kind("first_chunk"),
    )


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


def _memory(sources: Sources) -> Iterator[Metric]:
    live = [monitor.totals for monitor in sources.monitors if monitor.is_alive]
    resident = sum(max(one.get("resident_bytes") or 0, 0) for one in live)
    yield GaugeMetricFamily("ge_prof_resident_memory_bytes", "Of all live workers.", resident)
    held: Counter[str] = Counter()
    for device, size in (item for one in live for item in one.get("device_bytes", {}).items()):
        held["unknown" if device is None else str(device)] += size
    devices = GaugeMetricFamily(
        "ge_prof_device_allocated_bytes",
        "What live workers' own calls to ACL have allocated and not freed.",
        labels=["device"],
    )
    for device, size in sorted(held.items()):
        devices.add_metric([device], size)
    yield devices


def _is_recording(journal: Journal) -> bool:
    events = [e["event"] for e in journal.events if e["event"] in ("capture_open", "capture_close")]
    return events[-1:] == ["capture_open"]


def _loads(
    sources: Sources, labels: LastingLabels, shown: Callable[[str], str]
) -> Iterator[Metric]:
    monitored = {monitor.process for monitor in sources.monitors}
    alive = {monitor.process for monitor in sources.monitors if monitor.is_alive}
    live = [
        j
        for j in sources.journals
        if j.token in alive or is_locked(j.path.with_name(j.path.name.replace(".old", "")))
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
    names = (labels.label(x) if x.get("name") else str(x.get("model_id")) for x in timed)
    for name, load in dict(zip(map(shown, names), timed)).items():
        latest.add_metric([name], load["duration_ns"] / 1e9)
    yield latest
    recording = sum(m.is_alive and m.totals.get("recording") is True for m in sources.monitors)
    recording += sum(_is_recording(journal) for journal in live if journal.token not in monitored)
    yield GaugeMetricFamily("ge_prof_loaded_models", "Models in live workers.", states["ok"])
    yield GaugeMetricFamily("ge_prof_loading_models", "Loads in progress.", states["unfinished"])
    yield GaugeMetricFamily("ge_prof_recording", "Workers whose capture is recording.", recording)
    workers = len(alive | {journal.token for journal in live})
    yield GaugeMetricFamily("ge_prof_workers", "Workers that are alive.", workers)


def metrics(
    sources: Sources, tallies: Tallies, shown: Callable[[str], str] = str
) -> Iterator[Metric]:
    """`shown` makes a name safe to print."""
    found, shown = tallies.look(sources), cache(shown)
    labels = LastingLabels(distinct_models(one.series(True) for one in found))

    def key_of(one: Entry) -> Key:
        return one["kind"], shown(labels.label(one) if one["kind"] == "execution" else one["name"])

    items = ((key_of(series), series) for one in found for series in one.series(False))
    yield from _durations(add_series(items, sources.warn))
    yield from _in_flight(sources)
    yield from _loads(sources, labels, shown)
    yield from _memory(sources)
    errors = CounterMetricFamily(
        "ge_prof_acl_errors", "Calls to ACL that failed.", labels=["call", "code"]
    )
    counts = by_call_and_code(x for one in found for x in one.facts.get("acl_errors", ()))
    for (call, code), count in sorted(counts.items()):
        errors.add_metric([shown(call), str(code)], count)
    yield errors
    for key, (name, meaning) in COUNTERS.items():
        yield CounterMetricFamily(name, meaning, sum(one.facts.get(key, 0) for one in found))
