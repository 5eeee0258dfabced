"""Sends what is kept, once or for as long as it runs."""

from __future__ import annotations

import argparse
import hashlib
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._store.memo import Memo
from ge_prof.analysis._store.selection import Selection
from ge_prof.cli._filters import why_nothing_served
from ge_prof.cli._otlp.ledger import Ledger
from ge_prof.cli._otlp.receiver import USUAL_URL, Receiver, Refused, endpoint
from ge_prof.cli._otlp.unsent import Unsent
from ge_prof.cli._views.plain import print_warnings, printable
from ge_prof.cli._views.traces import traces

MOST_AT_ONCE = 64
LEAST_PAUSE_S, LONGEST_PAUSE_S, REST_FOR_WORK = 1, 30, 20


class _Sender:
    def __init__(self, receiver: Receiver) -> None:
        self.receiver, self.count, self.stop = receiver, 0, threading.Event()
        self._at_once = 1

    def send(self, unsent: Unsent) -> None:
        """Posts grow while they are taken. After a refusal it tries one trace alone, since a post
        may have been too large."""
        for chunk in unsent.chunks():
            waiting = traces(unsent.sources, chunk)
            with_traces = {id(found) for found, _ in waiting}
            while waiting and not self.stop.is_set():
                post = waiting[: self._at_once]
                try:
                    self.receiver.send(trace for _, trace in post)
                except Refused:
                    self._at_once = 1
                    if len(post) == 1:
                        raise
                    continue
                unsent.mark_sent(found for found, _ in post)
                del waiting[: len(post)]
                self.count += len(post)
                self._at_once = min(2 * len(post), MOST_AT_ONCE)
            if waiting:
                return
            unsent.mark_sent(found for found in chunk if id(found) not in with_traces)
        unsent.finish()


def _once(sender: _Sender, sources: Sources) -> int:
    ledger = Ledger(None)
    unsent = Unsent(sources, lambda _: ledger)
    try:
        sender.send(unsent)
    finally:
        if sender.count:
            print(printable(f"Sent {sender.count:,} trace(s) to {sender.receiver.shown}"))
    later = [f"{unsent.in_flight:,} still in flight were not sent"] * bool(unsent.in_flight)
    print_warnings(later + (sources.warnings if sender.count else why_nothing_served(sources)))
    return 0 if sender.count else 1


def _ledgers(url: str, selection: Selection, given: str | None) -> Callable[[Path], Ledger]:
    stream = repr((url, sorted(selection.pids), sorted(selection.models))).encode()
    name, opened = f"ge_prof_otlp_{hashlib.sha256(stream).hexdigest()[:12]}.sent", cache(Ledger)
    return cache(lambda folder: opened(Path(given) if given else folder / name))


def _follow(sender: _Sender, options: argparse.Namespace, selection: Selection) -> int:
    for number in (signal.SIGTERM, signal.SIGINT):  # a post that is under way must be noted
        signal.signal(number, lambda *_: sender.stop.set())
    ledger_of, memo = _ledgers(sender.receiver.shown, selection, options.state), Memo()
    print(printable(f"Sending to {sender.receiver.shown}"), file=sys.stderr, flush=True)
    warned: set[str] = set()
    pause_s: float = 0
    while not sender.stop.wait(pause_s):
        began_s = time.process_time()
        sources = Sources(options.folders, selection, with_captures=False, memo=memo)
        unsent = Unsent(sources, ledger_of, time.time_ns())
        least_s = max(LEAST_PAUSE_S, REST_FOR_WORK * (time.process_time() - began_s))
        if unsent:  # only now are the captures opened, for their operators
            sources = Sources(options.folders, selection, memo=memo)
            unsent = Unsent(sources, ledger_of, time.time_ns())
        said = sources.warnings if sources.all_monitors else why_nothing_served(sources)
        kinds = {re.sub(r"\d+", "", text): text for text in said}
        try:
            sender.send(unsent)
            pause_s = min(least_s, LONGEST_PAUSE_S)
        except Refused as refusal:
            kinds[f"refused after {sender.count}"] = f"{refusal} They will be sent later."
            pause_s = min(max(least_s, 2 * pause_s), LONGEST_PAUSE_S)
        print_warnings(text for kind, text in kinds.items() if kind not in warned)
        warned |= kinds.keys()
    return 0


def run(options: argparse.Namespace, sources: Sources) -> int:
    try:
        url = endpoint(options.output)
    except ValueError:
        options.usage_error(f"give a URL for OTLP over HTTP, such as {USUAL_URL}")
    sender = _Sender(Receiver(url))
    return _follow(sender, options, sources.selection) if options.follow else _once(sender, sources)
