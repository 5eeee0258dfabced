"""`ge-prof report`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ge_prof.analysis._output.summary import Figures, has_data
from ge_prof.cli._filters import read_chosen
from ge_prof.cli._views.findings.ranked import findings
from ge_prof.cli._views.plain import print_warnings
from ge_prof.cli._views.progress import progress


def run(options: argparse.Namespace) -> int:
    with progress("Reading", 1) as advance_to:
        profile = read_chosen(options, *options.folders)
        figures = Figures(profile, advance_to, is_brief=not options.json)
    summary = figures.summary
    summary["findings"] = findings(summary)
    # The page comes first: printing ends the command if its pipe is closed, as by `head`.
    if options.html and has_data(summary):
        from ge_prof.cli._views.page import page

        Path(options.html).parent.mkdir(parents=True, exist_ok=True)
        Path(options.html).write_text(page(figures, options.folders), encoding="utf-8")
    if options.json:
        print(json.dumps(summary))
    else:
        from ge_prof.cli._views.text import print_report

        print_report(summary)
    if not options.json or not has_data(summary):
        print_warnings(summary["warnings"])
    return 0 if has_data(summary) else 1
