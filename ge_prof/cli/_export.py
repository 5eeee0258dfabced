"""`ge-prof export`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ge_prof.analysis import read
from ge_prof.analysis._output.summary import NOTHING
from ge_prof.analysis._output.table_files import write_csv, write_parquet
from ge_prof.analysis._output.trace import write_trace
from ge_prof.analysis._profile import TABLES
from ge_prof.cli._plain import print_warnings
from ge_prof.cli._progress import progress

WRITERS = {"csv": write_csv, "parquet": write_parquet}


def run(options: argparse.Namespace) -> int:
    profile, out = read(*options.folders), Path(options.output)
    if not any(len(getattr(profile, name)) for name in TABLES):
        print_warnings(profile.warnings or [NOTHING])
        return 1
    with progress("Exporting", 1) as advance_to:
        if options.format == "trace":
            out.parent.mkdir(parents=True, exist_ok=True)
            with out.open("w", encoding="ascii") as file:
                write_trace(profile, file, advance_to)
        else:
            out.mkdir(parents=True, exist_ok=True)
            for done, name in enumerate(TABLES, 1):
                WRITERS[options.format](getattr(profile, name), out / f"{name}.{options.format}")
                advance_to(done / len(TABLES))
    print_warnings(profile.warnings)
    return 0
