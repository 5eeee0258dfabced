"""The report, for a terminal."""

from __future__ import annotations

from ge_prof.analysis._output.summary import Summary
from ge_prof.cli._views.sections import Room, Table, sections
from ge_prof.cli._views.tables import dates
from ge_prof.cli._views.terminal import print_line, print_paragraphs, print_table

ROOM = Room(rows=20, loads=200, models=10, operators=10, gaps=5, is_wide=False)


def print_report(summary: Summary) -> None:
    for section in sections(summary, ROOM):
        if isinstance(section, Table):
            print_table(section.title, section.columns, section.rows)
        else:
            print_paragraphs(*section)
    if summary["first_ns"] is not None:
        print_line(f"{dates(summary)}.")
    if summary["dropped"]:
        print_line(f"{summary['dropped']:,} records were dropped.", "yellow")
