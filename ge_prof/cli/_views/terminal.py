"""Tables for the terminal. Cells are never read as markup."""

from __future__ import annotations

import os
import sys
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ge_prof.cli._views.plain import printable
from ge_prof.cli._views.tables import Column, Row, filled

PIPE_WIDTH = 100  # where there is no terminal to ask, and no $COLUMNS
STYLES = {"failed": "red", "unfinished": "yellow"}


def print_line(text: str, style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() or "COLUMNS" in os.environ else PIPE_WIDTH)


def print_paragraphs(title: str, texts: list[str]) -> None:
    """Leaves out a title with no text."""
    if not texts:
        return
    print_line(title, "bold")
    for text in map(printable, texts):
        print(textwrap.fill(text, console().width, subsequent_indent="  ", break_on_hyphens=False))
    print()


def make_table(columns: list[Column], rows: list[Row]) -> Table:
    """Leaves out the columns that no row fills. Long text is folded."""
    columns = filled(columns, rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        if column.show:
            table.add_column(column.heading, justify="right", no_wrap=True)
        else:
            table.add_column(column.heading, overflow="fold")
    for row in rows:
        cells = (Text(column.cell(row)) for column in columns)
        table.add_row(*cells, style=STYLES.get(row.get("result", "")))
    return table


def print_table(title: str, columns: list[Column], rows: list[Row]) -> None:
    """Leaves out a table with no rows."""
    if not rows:
        return
    print_line(title, "bold")
    with (out := console()).capture() as rendered:
        out.print(make_table(columns, rows))
    print("".join(f"{line.rstrip()}\n" for line in rendered.get().splitlines()))
