"""What the device did for kept work: which tasks were its own, and which operators were slow.

An operator is named if it took 1.5 times its usual, and the excess is a twentieth of the
execution. Its usual is its time in the model's other runs, in that capture or else a nearby
one. Where those were slow too, the three heaviest are named, with no usual time.

Where several runs of one loaded model fit an execution's time, and it is not clear which was
its own, nothing is said. Seven or more executions of one model in one request are not split.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array, Entry, Table, text
from ge_prof.analysis._decode.unfinished import ENDED, STUCK
from ge_prof.analysis._output.op_types import AI_CPU
from ge_prof.analysis._output.requests.device_logs import DeviceLog, DeviceLogs
from ge_prof.analysis._store.window import Window

SLACK_NS = 200_000  # between the two clocks
PROMPT_NS = 10**6  # from a call to its first task, or from its last task to the return
LEAST_RATIO, LEAST_SHARE, LEAST_EXCESS_NS = 1.5, 0.05, 20_000
MOST_ORDINARY, MOST_OPERATORS, MOST_HEAVY, MOST_LAST = 1.25, 8, 3, 5
WAITS = ("stream", "event", "device")

NameOf = Callable[[Entry], "str | None"]


class Question(NamedTuple):
    """About one span, in the capture's times. Its tasks may be from as early as `launched_ns`."""

    span: Entry
    launched_ns: int
    since_ns: int
    until_ns: int
    runs: dict[str | None, int]  # how many of each model; with none, its thread's launches
    threads: list[int]
    model_ids: Sequence[int] = ()  # one file may be loaded twice


def _runs_of(tasks: Table) -> Array:
    """A number for each static task's run, or -1. Where the device has marked none, a task that
    comes again begins the next."""
    runs: Array = tasks["whole_run"]
    if (runs >= 0).any():
        return runs
    keys = tasks["stream"] << 40 | tasks["task"] << 16 | tasks["context"] & 0xFFFF
    runs, run = np.zeros(len(tasks), np.int64), len(tasks)
    seen: set[int] = set()
    for row in range(len(tasks) - 1, -1, -1):
        if keys[row] in seen:
            seen, run = set(), run - 1
        seen.add(keys[row])
        runs[row] = run
    return runs


def _own_runs(tasks: Table, count: int, question: Question) -> Array:
    """Of a static model's tasks. Where others' runs fit its time too, its own are those that began
    as it was called, or those that ended as it returned; if both did or neither, none is."""
    since_ns, until_ns, runs = question.launched_ns, question.until_ns, _runs_of(tasks)
    is_before = tasks["start_ns"] < since_ns - SLACK_NS
    fitting = np.setdiff1d(
        runs[runs >= 0], runs[is_before | (tasks["end_ns"] > until_ns + SLACK_NS)]
    )
    if len(fitting) <= count:
        return np.isin(runs, fitting)
    first, last = np.isin(runs, fitting[:count]), np.isin(runs, fitting[-count:])
    began = not is_before.any() and tasks["start_ns"][first].min() < since_ns + PROMPT_NS
    ended = tasks["end_ns"][last].max() > until_ns - PROMPT_NS
    chosen: Array = (first if began else last) & (began != ended)
    return chosen


def _own(tasks: Table, question: Question, known_ids: Array) -> Array:
    """An execution's model id may be one of ours, which the device does not know."""
    is_sent = Window(question.launched_ns, question.until_ns).holds(tasks["time"])
    own: Array = is_sent & ~tasks["in_load"] & np.isin(tasks["thread"], question.threads)
    for model, count in question.runs.items():
        rows = np.flatnonzero(text(tasks, "model").where({model}.__contains__) & tasks["in_load"])
        if question.model_ids and np.isin(known_ids, question.model_ids).any():
            rows = rows[np.isin(tasks["model_id"][rows], question.model_ids)]
        its = tasks[rows]
        stuck = its["start_ns"][
            (its["fate"] != ENDED) & (its["start_ns"] >= question.launched_ns - SLACK_NS)
        ]
        if len(stuck) and (question.span.get("open") or question.span.get("failed")):
            own[rows] = (its["whole_run"] < 0) & (its["start_ns"] <= stuck[-1])
        elif len(rows):
            own[rows] = _own_runs(its, count, question)
    return own


def _covered_ns(starts: Array, ends: Array, since_ns: int, until_ns: int) -> int:
    """By tasks that are in order of start."""
    starts, ends = (np.clip(times, since_ns, max(until_ns, since_ns)) for times in (starts, ends))
    reached = np.maximum.accumulate(np.append(since_ns, ends))
    return int((reached[1:] - np.maximum(starts, reached[:-1])).clip(0).sum())


def _split(tasks: Table, own: Array, question: Question) -> Entry:
    """The pauses within a static model's run are the device's own."""
    mine, since_ns = tasks[own], question.since_ns
    until_ns = min(int(mine["end_ns"].max()), question.until_ns)
    busy_ns = _covered_ns(mine["start_ns"], mine["end_ns"], since_ns, until_ns)
    near = tasks[np.isin(tasks["device"], mine["device"][:1]) & (own | (tasks["fate"] == ENDED))]
    waiting_ns = _covered_ns(near["start_ns"], near["end_ns"], since_ns, until_ns) - busy_ns
    if mine["in_load"].all() and sum(question.runs.values()) == 1:
        first_ns = max(int(mine["start_ns"][0]), since_ns)
        before_ns = _covered_ns(near["start_ns"], near["end_ns"], since_ns, first_ns)
        busy_ns = max(until_ns - first_ns - (waiting_ns - before_ns), busy_ns)
    return {"device_ns": busy_ns, "waiting_ns": max(waiting_ns, 0)}


def _by_operator(tasks: Table) -> list[Entry]:
    """In the order in which they began."""
    found: dict[Any, Entry] = {}
    for task in tasks:
        name = task["op_name"] or task["kernel_name"] or "a kernel with no name"
        blank = {
            "model": task["model"],
            "name": name,
            "type": task["op_type"],
            "engine": task["task_type"],
        }
        one = found.setdefault(
            (task["model"], name, task["task_type"] == AI_CPU),
            blank | {"count": 0, "duration_ns": 0, "usual_ns": None, "unfinished": False},
        )
        one["count"] += 1
        one["duration_ns"] += task["duration_ns"]
        one["unfinished"] |= task["fate"] != ENDED
        one["stuck"] = one.get("stuck") or task["fate"] == STUCK
    return list(found.values())


class Explainer:
    def __init__(self, logs: DeviceLogs, log: DeviceLog, work: Entry, name_of: NameOf) -> None:
        self._logs, self._log, self._work, self._name_of = logs, log, work, name_of
        self._start_ns = log.to_wall(work["raw_ns"])

    def _times(self, span: Entry) -> tuple[int, int]:
        return self._start_ns + span["at_ns"], self._start_ns + span["at_ns"] + span["for_ns"]

    def _unhooked_executions(self) -> Iterator[Entry]:
        """Those that only the capture saw, on a thread where this request was sampled."""
        whole = Window(self._start_ns, self._start_ns + self._work["duration_ns"])
        for table in self._log.executions:
            for run in table[
                whole.holds(table["start_ns"])
                & whole.holds(table["start_ns"] + table["duration_ns"])
            ]:
                at_ns, for_ns = run["start_ns"] - self._start_ns, run["duration_ns"]
                if any(
                    (x["place"], x["thread"]) == ("thread", run["thread"])
                    and x["at_ns"] < at_ns + for_ns
                    and at_ns < x["at_ns"] + x["for_ns"]
                    for x in self._work["samples"]
                ):
                    span = {
                        "kind": "execution",
                        "name": run["model"] or str(run["model_id"]),
                        "whose": "own",
                        "model_id": run["model_id"],
                    }
                    yield span | {"at_ns": at_ns, "for_ns": for_ns, "thread": run["thread"]}

    def _of_wait(self, wait: Entry, spans: list[Entry]) -> Question:
        since_ns, until_ns = self._times(wait)
        launches = [
            x
            for x in spans
            if x.get("is_launch")
            and x.get("series") in wait["models"]
            and x["at_ns"] <= wait["at_ns"] < x["at_ns"] + x["for_ns"]
        ]
        launches = [x for x in launches if x["whose"] == "own"] or launches
        runs: dict[str | None, int] = defaultdict(int)
        for launch in launches:
            runs[self._name_of(launch)] += launch.get("count", 1)
        first_ns = min((self._times(x)[0] for x in launches), default=self._start_ns)
        wait["failed"] = any(x.get("failed") for x in launches)
        threads, ids = [x["thread"] for x in launches or [wait]], [x["model_id"] for x in launches]
        return Question(wait, first_ns, since_ns, until_ns, runs, threads, ids)

    def _questions(self) -> Iterator[Question]:
        work = self._work
        spans: list[Entry] = work["spans"]
        if work["kind"] != "request":
            spans = [work]
            work |= {"at_ns": 0, "for_ns": work["duration_ns"], "whose": "own"}
        elif not any(x["kind"] == "execution" and x["whose"] == "own" for x in spans):
            spans += self._unhooked_executions()
        for span in (x for x in spans if x["whose"] != "other" and "count" not in x):
            since_ns, until_ns = self._times(span)
            is_free = span.get("is_launch") and span["whose"] == "own" and span is not work
            if span["kind"] == "execution" and not is_free:
                whose = {self._name_of(span): 1}, [span["thread"]], [span["model_id"]]
                yield Question(span, since_ns, since_ns, until_ns, *whose)
            elif span["kind"] == "device" and span["text"] in WAITS and span is work:
                models = {
                    self._name_of({"kind": "execution", "series": n}): 1 for n in span["models"]
                }
                yield Question(span, since_ns - 10**9, since_ns, until_ns, models, [span["thread"]])
            elif span["kind"] == "device" and span["text"] in WAITS:
                yield self._of_wait(span, spans)

    def _add_usual(self, operators: list[Entry], mine: Table, question: Question) -> bool:
        """From the first log whose runs were ordinary. Returns whether there is one."""
        but, usual_ns = (
            Window(question.launched_ns - SLACK_NS, question.until_ns),
            self._work["usual_ns"],
        )
        ids = dict(zip(mine["model"].tolist(), mine["model_id"].tolist()))
        loads = {
            model: (n, self._log.while_loaded(n, question.until_ns)) for model, n in ids.items()
        }
        for log in self._logs.to_compare_with(self._log):
            is_ours = log.capture.process == self._log.capture.process
            times = {
                model: log.times_by_operator(model, but, load if is_ours else None)
                for model, load in loads.items()
            }
            usual = [
                times[x["model"]].get((x["name"], x["engine"] == AI_CPU), 0) * x["count"]
                for x in operators
            ]
            if any(usual) and (
                not usual_ns
                or sum(usual) <= MOST_ORDINARY * usual_ns * max(sum(question.runs.values()), 1)
            ):
                for operator, ns in zip(operators, usual):
                    operator["usual_ns"] = ns or None
                return True
        return False

    def _telling(self, operators: list[Entry], mine: Table, question: Question) -> list[Entry]:
        """Those that were slower than usual; or where that is not known, the heaviest."""
        least_ns = max(LEAST_SHARE * (question.until_ns - question.since_ns), LEAST_EXCESS_NS)
        most = MOST_OPERATORS if self._add_usual(operators, mine, question) else MOST_HEAVY

        def excess(one: Entry) -> float:
            is_slow = one["duration_ns"] >= LEAST_RATIO * (one["usual_ns"] or 0)
            return (
                np.inf
                if one["unfinished"]
                else is_slow * float(one["duration_ns"] - (one["usual_ns"] or 0))
            )

        return sorted((x for x in operators if excess(x) >= least_ns), key=excess, reverse=True)[
            :most
        ]

    def _answer(self, tasks: Table, question: Question) -> Entry | None:
        tasks = tasks[: np.searchsorted(tasks["start_ns"], question.until_ns + SLACK_NS)]
        tasks = tasks[tasks["end_ns"] > question.launched_ns - SLACK_NS]
        if not (own := _own(tasks, question, self._log.model_ids)).any():
            return None
        mine = tasks[own]
        is_stuck = bool((mine["fate"] != ENDED).any())
        if is_stuck and not (question.span.get("open") or question.span.get("failed")):
            mine = mine[mine["fate"] == ENDED]  # its end is only yet to be logged
        operators = _by_operator(mine)
        answer: Entry = {"operators": self._telling(operators, mine, question)}
        if any(x["unfinished"] for x in operators):
            answer["last_operators"] = [x for x in operators if not x["unfinished"]][-MOST_LAST:]
        is_whole = self._log.is_whole(question.since_ns, question.until_ns) or (
            (mine["whole_run"] >= 0).all()
            and not self._log.capture.lacks(question.since_ns, question.until_ns)
        )
        has_ended = not is_stuck and not question.span.get("failed")
        return answer | (_split(tasks, own, question) if is_whole and has_ended else {})

    def explain(self) -> None:
        """Gives each span that it can an `on_device`."""
        if (tasks := self._log.tasks) is None:
            return
        for question in list(self._questions()):
            if answer := self._answer(tasks, question):
                question.span["on_device"] = answer
                self._work["capture"] = str(self._log.capture.path)
