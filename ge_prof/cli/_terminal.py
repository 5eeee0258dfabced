"""Tables for the terminal. Cells are never read as markup."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ge_prof.cli._plain import UNKNOWN, printable

PIPE_WIDTH = 240  # in a pipe, a row stays on one line for grep
MAX_CELL = 200

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    """`show` formats a number; without it the column holds text."""

    heading: str
    key: str
    show: Callable[[Any], str] | None = None

    def cell(self, row: Row) -> Text:
        value = row[self.key]
        text = UNKNOWN if value is None else self.show(value) if self.show else str(value)
        return Text(printable(text if len(text) <= MAX_CELL else text[:MAX_CELL] + "…"))


def print_line(text: str, style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def print_table(title: str, columns: Sequence[Column], rows: Sequence[Row]) -> None:
    """Leaves out the columns that no row fills. A row's "style" colours it."""
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH)
    filled = [column for column in columns if any(row[column.key] is not None for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in filled:
        if column.show:
            table.add_column(column.heading, justify="right", no_wrap=True)
        else:
            table.add_column(column.heading, overflow="fold")
    for row in rows:
        table.add_row(*(column.cell(row) for column in filled), style=row.get("style"))
    print_line(title, "bold")
    with console.capture() as rendered:
        console.print(table)
    print("".join(f"{line.rstrip()}\n" for line in rendered.get().splitlines()))


@contextlib.contextmanager
def progress(title: str, total: float, always: bool = False) -> Iterator[Callable[[float], None]]:
    """Shows a bar on a terminal, and gives the function that moves it to a position.

    With `always`, a log gets the title.
    """
    if not sys.stderr.isatty():
        if always:
            print(title, file=sys.stderr, flush=True)
        yield lambda position: None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda position: bar.update(task, completed=position)
