"""A progress bar, for terminals only."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator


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
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda position: bar.update(task, completed=position)
