"""The streams in a folder's `data`: which slices each has, and whether they are whole."""

from __future__ import annotations

import contextlib
import os
import re
from functools import cached_property

from ge_prof.analysis._columns.table import Array
from ge_prof.analysis._store import pieces as _pieces
from ge_prof.analysis._store.clock import Clock
from ge_prof.analysis._store.folder import Folder
from ge_prof.analysis._store.pieces import Piece, Run, Slice
from ge_prof.analysis._store.records import Layout, join
from ge_prof.analysis._store.ring import Ring, Tail
from ge_prof.analysis._store.window import ALWAYS, PROBE_SIZE, choose

SLICE_NAME = re.compile(r"(.+)\.slice_(\d{1,10})(\.done)?")
DONE_LINE = re.compile(rb"(\w+): *(\d{1,20})\b")
MAX_DONE_SIZE, WINDOW_PIECE_SIZE = 4096, 1 << 20


class Streams:
    """As they were when they were first listed, so that a live capture's tables agree."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.ring: Ring | None = None
        self.has_gaps = False  # some slices of the streams read so far are missing
        self._data = folder.path / "data"
        self._stamps: dict[str, tuple[int, int]] = {}
        self._runs: dict[str, list[Run]] = {}

    @cached_property
    def _listing(self) -> dict[str, int]:
        """The size of each file."""
        sizes = {}
        try:
            for entry in os.scandir(self._data):
                with contextlib.suppress(FileNotFoundError):  # a live capture has just deleted it
                    if entry.is_file():
                        sizes[entry.name] = entry.stat().st_size
        except FileNotFoundError:
            self.folder.warn("missing, so none of its records can be read", "data")
        except OSError as error:
            self.folder.warn(str(error.strerror), "data")
        return sizes

    def _tail(self, stream: str) -> Tail | None:
        return self.ring.tails.get(f"{self.folder.path.name}/data/{stream}") if self.ring else None

    def _read_done(self, name: str, is_closed: bool) -> int:
        """Returns the size that it states, or 0."""
        try:
            with open(f"{self._data}/{name}.done", "rb", buffering=0) as file:
                text = file.read(MAX_DONE_SIZE)
        except FileNotFoundError:
            return 0
        except OSError as error:
            self.folder.warn(str(error.strerror), f"data/{name}.done")
            return 0
        if not text and is_closed:
            self.folder.warn("its .done file is empty, so it may be cut", f"data/{name}")
        stated = {key: int(n) for key, n in DONE_LINE.findall(text)}
        size = stated.get(b"filesize", 0)
        if b"earliest" in stated and b"latest" in stated and size == self._listing.get(name):
            self._stamps[name] = stated[b"earliest"], stated[b"latest"]
        return size

    def check(self, is_closed: bool) -> None:
        """Names each slice that is not as long as its .done file says, or is not there."""
        sizes, warn = self._listing, self.folder.warn
        unmarked = []
        for match in filter(None, map(SLICE_NAME.fullmatch, sorted(sizes))):
            name, tail = f"{match[1]}.slice_{match[2]}", self._tail(match[1])
            if tail and (int(match[2]) >= tail.last_slice or int(match[2]) == tail.deleted):
                continue
            if not match[3]:
                if is_closed and f"{name}.done" not in sizes and not self.ring:
                    unmarked.append(name)
            elif stated := self._read_done(name, is_closed):
                if name not in sizes:
                    warn(f"missing; it had {stated} bytes", f"data/{name}")
                elif sizes[name] < stated:
                    warn(f"cut short: it has {sizes[name]} of {stated} bytes", f"data/{name}")
                self.has_gaps |= sizes.get(name, 0) < stated
        if len(unmarked) > 1:
            warn(
                f"{len(unmarked)} slices like {unmarked[0]} lack .done files, so may be cut",
                "data",
            )
        elif unmarked:
            warn("it has no .done file, so it may be cut", f"data/{unmarked[0]}")

    @property
    def slices_begun(self) -> int:
        """As far as the names that are left can tell."""
        last = {m[1]: 0 for m in map(SLICE_NAME.fullmatch, self._listing) if m}
        for match in filter(None, map(SLICE_NAME.fullmatch, self._listing)):
            last[match[1]] = max(last[match[1]], int(match[2]) + 1)
        return sum(last.values())

    @cached_property
    def _slices(self) -> dict[str, list[int]]:
        streams: dict[str, list[int]] = {}
        for match in map(SLICE_NAME.fullmatch, self._listing):
            if match and not match[3] and match[2] == str(int(match[2])):
                streams.setdefault(match[1], []).append(int(match[2]))
        for path in self.ring.tails if self.ring else ():
            if path.startswith(f"{self.folder.path.name}/data/"):
                streams.setdefault(path.rpartition("/")[2], [])
        return {name: sorted(numbers) for name, numbers in sorted(streams.items())}

    def names(self, pattern: str) -> list[str]:
        return [name for name in self._slices if re.fullmatch(pattern, name)]

    def _slice(self, stream: str, number: int, tail: Tail | None) -> Slice:
        name = f"{stream}.slice_{number}"
        size = self._listing[name]
        if tail and number == tail.last_slice:
            size = min(size, tail.size)
        return Slice(f"{self._data}/{name}", size, self._stamps.get(name))

    def _find_runs(self, stream: str) -> list[Run]:
        tail = self._tail(stream)
        numbers = [
            n for n in self._slices[stream] if not tail or tail.deleted != n <= tail.last_slice
        ]
        if numbers and (missing := numbers[-1] + 1 - len(numbers)):
            self.has_gaps = True
            cause = "are missing: deleted under a storage limit, or not copied"
            self.folder.warn(f"{missing} slice(s) {cause}", f"data/{stream}")
        starts = [i for i, n in enumerate(numbers) if i == 0 or n != numbers[i - 1] + 1] or [0]
        return [
            Run(
                stream,
                [self._slice(stream, number, tail) for number in numbers[start:end]],
                bytes(tail.data) if tail and end == len(numbers) else b"",
                self.folder.warn,
            )
            for start, end in zip(starts, [*starts[1:], len(numbers)])
        ]

    def runs(self, stream: str) -> list[Run]:
        if stream not in self._runs:
            self._runs[stream] = self._find_runs(stream)
        return self._runs[stream]

    @property
    def piece_size(self) -> int:
        size = _pieces.PIECE_SIZE
        return size if self.folder.window == ALWAYS else min(size, WINDOW_PIECE_SIZE)

    def note_skipped(self, run: Run, start: int, size: int) -> None:
        message = "bytes of cut or damaged records were skipped"
        self.folder.count((run, start), size, message, f"data/{run.stream}")

    def pieces(
        self, pattern: str, layout: Layout, clock: Clock | None = None, margin: int = 0
    ) -> list[Piece]:
        """Of every stream whose name matches. Given the records' clock, it leaves out those that
        lie more than `margin` bytes outside the folder's window."""
        found, size, window = [], self.piece_size, self.folder.window
        for stream in self.names(pattern):
            own = [
                Piece(run, start, min(start + size, run.size), layout, self.note_skipped)
                for run in self.runs(stream)
                for start in range(0, run.size, size)
            ]
            found += (
                choose(own, *window.ticks(clock), margin) if clock and window != ALWAYS else own
            )
        return found

    def ends(self, pattern: str, layout: Layout) -> Array:
        """Some of the first records and some of the last, whatever the window."""
        found = []
        for name in self.names(pattern):
            if pieces := self.pieces(re.escape(name), layout):
                first, last = pieces[0], pieces[-1]
                found += [first.peek(0, PROBE_SIZE), last.peek(last.end - PROBE_SIZE, last.end)]
        return join(found, layout.dtype)

    def records(self, pattern: str, layout: Layout) -> Array:
        """All at once, for streams that are small."""
        return join([piece.records() for piece in self.pieces(pattern, layout)], layout.dtype)
