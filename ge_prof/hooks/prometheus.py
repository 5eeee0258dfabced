"""`prometheus_client.REGISTRY.register(ge_prof.hooks.prometheus.Collector())`."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import registry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

import ge_prof

__all__ = ["Collector"]


class Collector(registry.Collector):
    """This process's loads and drops. It works whether or not profiling is on."""

    def collect(self) -> Iterator[Metric]:
        status, models = ge_prof.status(), ge_prof.models()
        loaded = [model for model in models if not model.loading]
        durations = GaugeMetricFamily(
            "ge_prof_model_load_duration_seconds",
            "How long the latest load of each loaded model took.",
            labels=["model"],
        )
        latest = {m.name or str(m.model_id): m.duration_ns for m in loaded}
        for name, duration_ns in latest.items():
            if duration_ns is not None:
                durations.add_metric([name], duration_ns / 1e9)
        yield durations
        yield CounterMetricFamily(
            "ge_prof_model_load_failures", "Loads that failed.", status.failed_loads
        )
        yield GaugeMetricFamily("ge_prof_loaded_models", "Models that are loaded.", len(loaded))
        yield GaugeMetricFamily(
            "ge_prof_loading_models", "Loads in progress.", len(models) - len(loaded)
        )
        yield CounterMetricFamily(
            "ge_prof_dropped_records", "Records that were lost.", status.dropped
        )
        yield GaugeMetricFamily("ge_prof_recording", "1 while a capture records.", status.recording)
