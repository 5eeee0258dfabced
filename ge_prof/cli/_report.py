"""`ge-prof report`."""

from __future__ import annotations

import argparse
import json

from ge_prof.analysis import read
from ge_prof.analysis._summary import has_data, summarise
from ge_prof.cli._plain import print_warnings


def run(options: argparse.Namespace) -> int:
    summary = summarise(read(*options.folders))
    if options.json:
        print(json.dumps(summary))
    else:
        from ge_prof.cli._report_text import print_report

        print_report(summary)
    if not options.json or not has_data(summary):
        print_warnings(summary["warnings"])
    return 0 if has_data(summary) else 1
