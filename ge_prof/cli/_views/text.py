"""The report, for a terminal."""

from __future__ import annotations

import textwrap

from ge_prof.analysis._output.summary import Summary
from ge_prof.cli._views.plain import printable
from ge_prof.cli._views.sections import Paragraphs, Room, Table, sections
from ge_prof.cli._views.tables import dates
from ge_prof.cli._views.terminal import console, print_line, print_table

ROOM = Room(rows=20, loads=200, models=10, operators=10, gaps=5, is_wide=False)


def _print_paragraphs(section: Paragraphs) -> None:
    print_line(section.title, "bold")
    for text in map(printable, section.texts):
        print(textwrap.fill(text, console().width, subsequent_indent="  "))
    print()


def print_report(summary: Summary) -> None:
    for section in sections(summary, ROOM):
        if isinstance(section, Table):
            print_table(section.title, section.columns, section.rows)
        else:
            _print_paragraphs(section)
    if summary["first_ns"] is not None:
        print_line(f"{dates(summary)}.")
    if summary["dropped"]:
        print_line(f"{summary['dropped']:,} records were dropped.", "yellow")
