"""`ge-prof export`."""

from __future__ import annotations

import argparse
import gzip
import os
from collections.abc import Callable
from pathlib import Path

from ge_prof._in_process.errors import Error
from ge_prof.analysis import Profile
from ge_prof.analysis._output.op_summary import write_op_summary
from ge_prof.analysis._output.requests.flames import stacks_by_route, write_speedscope
from ge_prof.analysis._output.requests.joins import Found
from ge_prof.analysis._output.requests.slow import Choice, kept_work
from ge_prof.analysis._output.summary import why_empty
from ge_prof.analysis._output.table_files import write_csv, write_parquet
from ge_prof.analysis._output.trace import write_trace
from ge_prof.analysis._profile import TABLES, reader_of
from ge_prof.cli._filters import read_chosen, why_nothing_served
from ge_prof.cli._views.plain import print_warnings, size
from ge_prof.cli._views.progress import progress
from ge_prof.cli._views.traces import traces

WRITERS = {"csv": write_csv, "parquet": write_parquet}
PERFETTO_LIMIT = 500 * 10**6  # its page has 2 GB, and JSON takes several times its size there
FAST_GZIP, MOST_KEPT = 1, 10_000
NARROW = "choose a window with --since and --until, or one worker with --pid"


def _trace(
    profile: Profile, kept: list[Found], out: Path, advance_to: Callable[[float], None]
) -> list[str]:
    out.parent.mkdir(parents=True, exist_ok=True)
    spans = [trace for _, trace in traces(reader_of(profile).sources, kept)]
    with gzip.open(out, "wb", FAST_GZIP) if out.suffix.lower() == ".gz" else out.open("wb") as file:
        written = write_trace(profile, file, advance_to, spans)
    hints = []
    if written > PERFETTO_LIMIT:
        hints.append(f"holds {size(written)} of JSON, which may be too much for Perfetto's page")
    if len(kept) >= MOST_KEPT:
        hints.append(f"has only the {MOST_KEPT:,} slowest kept requests, and failures")
    return [f"{out} {hint}; {NARROW}" for hint in hints]


def _tables(profile: Profile, out: Path, kind: str, advance_to: Callable[[float], None]) -> None:
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # to share what numpy frees
    reader = reader_of(profile)
    out.mkdir(parents=True, exist_ok=True)
    for done, name in enumerate(TABLES):

        def advance(part: float, done: int = done) -> None:
            advance_to((done + part) / len(TABLES))

        WRITERS[kind](reader.blank(name), reader.batches(name, advance), out / f"{name}.{kind}")


def _speedscope(profile: Profile, out: Path) -> int:
    sources = reader_of(profile).sources
    if not (routes := stacks_by_route(sources)):
        nothing = ["no work that was kept had been overdue, so there are no stacks"]
        print_warnings(nothing if sources.monitors else why_nothing_served(sources))
        return 1
    out = out / "slow.speedscope.json" if out.is_dir() else out
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("w", encoding="utf-8") as file:
        write_speedscope(routes, file)
    print_warnings(sources.warnings)
    return 0


def _otlp(options: argparse.Namespace, profile: Profile) -> int:
    try:
        from ge_prof.cli._otlp import sending
    except ImportError as error:
        raise Error(f'{error}; OTLP needs `pip install "ge_prof[otlp]"`') from None
    return sending.run(options, reader_of(profile).sources)


def run(options: argparse.Namespace) -> int:
    if options.format != "otlp" and options.output is None:
        options.usage_error("the following arguments are required: -o/--output")
    if (options.follow and options.format != "otlp") or (options.state and not options.follow):
        options.usage_error("--follow needs --format otlp, and --state needs --follow")
    profile = read_chosen(options, *options.folders)
    if options.format == "otlp":
        return _otlp(options, profile)
    sources, out, hints = reader_of(profile).sources, Path(options.output), []
    if options.format == "speedscope":
        return _speedscope(profile, out)
    kept = kept_work(sources, MOST_KEPT, True, Choice()) if options.format == "trace" else []
    if not kept and not any(next(profile.batches(name), None) for name in TABLES):
        print_warnings(why_empty(profile))
        return 1
    with progress("Exporting", 1) as advance_to:
        if options.format == "trace":
            hints = _trace(profile, kept, out, advance_to)
        elif options.format == "op-summary":
            out = out / "op_summary.csv" if out.is_dir() else out
            out.parent.mkdir(parents=True, exist_ok=True)
            if not write_op_summary(profile, out, advance_to):
                hints = [f"no operator ran on a device, so {out} has only its headings"]
        else:
            _tables(profile, out, options.format, advance_to)
    print_warnings(hints + profile.warnings)
    return 0
