"""Work on every core. Threads are enough, since numpy and the disk release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

# Each worker holds a piece of the input, so more workers get smaller pieces.
WORKERS = min(len(os.sched_getaffinity(0)), 16)

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], most: int = WORKERS
) -> Iterator[Result]:
    """`map`, with up to `most` items being worked on while the caller uses a result."""
    rest, most = iter(items), min(most, WORKERS)
    first = deque(islice(rest, 2))
    alone = len(first) < 2 or most == 1
    items = chain((first.popleft() for _ in range(len(first))), rest)
    if alone:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(most) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > most:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
