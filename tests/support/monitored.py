"""The monitor's files as data."""

from prometheus_client.parser import text_string_to_metric_families

from ge_prof.analysis import read
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output import metrics as output
from ge_prof.analysis._output.slow import slow_requests
from ge_prof.analysis._profile import reader_of
from helpers import report


def served(folder="prof"):
    return {entry["name"]: (entry["count"], entry["failed"]) for entry in report(folder)["served"]}


def slow(folder="prof", **filters):
    return slow_requests(reader_of(read(folder, **filters)).sources, 1000, with_failures=True)


def _values(families):
    samples = (sample for family in families for sample in family.samples)
    return {(s.name, *(s.labels[key] for key in sorted(s.labels))): s.value for s in samples}


def metrics(folder="prof"):
    """By each sample's name and its labels' values, in the order of their names."""
    return _values(output.metrics(Sources.of_monitors([folder])))


def parse_metrics(text):
    return _values(text_string_to_metric_families(text))
