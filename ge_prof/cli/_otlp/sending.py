"""Sends what is kept, once or for as long as it runs."""

from __future__ import annotations

import argparse
import signal
import sys
import threading
import time
from functools import cache
from pathlib import Path

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.joins import Found
from ge_prof.analysis._output.requests.span import Trace
from ge_prof.analysis._store.memo import Memo
from ge_prof.analysis._store.selection import Selection
from ge_prof.cli._filters import why_nothing_served
from ge_prof.cli._otlp.ledger import Ledger, Ledgers
from ge_prof.cli._otlp.receiver import USUAL_URL, Receiver, Refused, Unfit, endpoint
from ge_prof.cli._otlp.unsent import Unsent
from ge_prof.cli._views.plain import by_kind, print_warnings, printable
from ge_prof.cli._views.traces import traces

MOST_AT_ONCE, MOST_UNFIT = 64, 8
LEAST_PAUSE_S, LONGEST_PAUSE_S, REST_FOR_WORK = 1, 30, 20


class _Sender:
    def __init__(self, receiver: Receiver) -> None:
        self.receiver, self.count, self.stop = receiver, 0, threading.Event()
        self._at_once = 1

    def _post(self, unsent: Unsent, waiting: list[tuple[Found, Trace]]) -> None:
        """Posts grow while they are taken. After a refusal it tries one trace alone, since a post
        may have been too large. One that is unfit is given up only when a later one is taken."""
        unfit: list[tuple[Found, Trace]] = []
        while waiting and not self.stop.is_set():
            post = waiting[: self._at_once]
            try:
                self.receiver.send(trace for _, trace in post)
            except Refused as refusal:
                self._at_once = 1
                if len(post) > 1:
                    continue
                if not isinstance(refusal, Unfit) or not waiting[1:] or len(unfit) == MOST_UNFIT:
                    raise
                unfit.append(waiting.pop(0))
                continue
            unsent.mark_sent(found for found, _ in unfit + post)
            print_warnings(f"the receiver refused {x.whole.name}, of pid {x.pid}" for _, x in unfit)
            del waiting[: len(post)], unfit[:]
            self.count += len(post)
            self._at_once = min(2 * len(post), MOST_AT_ONCE)

    def send(self, unsent: Unsent) -> None:
        for chunk in unsent.chunks():
            waiting = traces(unsent.sources, chunk, is_thorough=True)
            with_traces = {id(found) for found, _ in waiting}
            self._post(unsent, waiting)
            if waiting:
                return
            unsent.mark_sent(found for found in chunk if id(found) not in with_traces)
        unsent.finish()


def _once(sender: _Sender, sources: Sources) -> int:
    ledger = Ledger(None, "")
    unsent = Unsent(sources, lambda _: ledger)
    try:
        sender.send(unsent)
    finally:
        if sender.count:
            print(printable(f"Sent {sender.count:,} trace(s) to {sender.receiver.shown}"))
    later = [f"{unsent.in_flight:,} still in flight were not sent"] * bool(unsent.in_flight)
    print_warnings(later + (sources.warnings if sender.count else why_nothing_served(sources)))
    return 0 if sender.count else 1


def _follow(sender: _Sender, options: argparse.Namespace, selection: Selection) -> int:
    for number in (signal.SIGTERM, signal.SIGINT):  # a post that is under way must be noted
        signal.signal(number, lambda *_: sender.stop.set())
    stream = repr((sender.receiver.shown, sorted(selection.pids), sorted(selection.models)))
    ledgers, memo = Ledgers(stream, Path(options.state) if options.state else None), Memo()
    print(printable(f"Sending to {sender.receiver.shown}"), file=sys.stderr, flush=True)
    warned: set[str] = set()
    pause_s: float = 0
    while not sender.stop.wait(pause_s):
        began_s, ledger_of = time.process_time(), cache(ledgers.of)
        sources = Sources(options.folders, selection, with_captures=False, memo=memo)
        unsent = Unsent(sources, ledger_of, time.time_ns())
        least_s = max(LEAST_PAUSE_S, REST_FOR_WORK * (time.process_time() - began_s))
        if unsent:  # only now are the captures opened, for their operators
            sources = Sources(options.folders, selection, memo=memo)
            unsent = Unsent(sources, ledger_of, time.time_ns())
        kinds = {}
        try:
            sender.send(unsent)
            pause_s = min(least_s, LONGEST_PAUSE_S)
        except Refused as refusal:
            kinds[f"refused after {sender.count}"] = f"{refusal} They will be sent later."
            pause_s = min(max(least_s, 2 * pause_s), LONGEST_PAUSE_S)
        said = sources.warnings if sources.all_monitors else why_nothing_served(sources)
        kinds |= by_kind(said)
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
