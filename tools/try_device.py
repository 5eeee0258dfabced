"""Tries an OM file on a device with each collector, and prints a summary for a bug report."""

from __future__ import annotations

import argparse
import csv
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import ge_prof
from ge_prof.analysis import Profile, read
from ge_prof.cli._views.plain import duration, printable

PROGRAM = Path(__file__).resolve().parents[1] / "examples/time_model.py"
PLAIN, LAST_LINES, MOST_NOTES = "no ge_prof", 3, 8
SAME_NS, SAME_START_NS = 25, 1000  # a tick of a device's clock; and msprof rounds its starts
# The switch, and the options.
WAYS: dict[str, tuple[str, dict[str, object]]] = {
    "monitor": ("off", {"monitor": True}),
    "embedded": ("on", {"collector": "embedded"}),
    "cann": ("on", {"collector": "cann"}),
    "direct": ("on", {"collector": "direct"}),
    "device_history": ("off", {"monitor": True, "device_history": True}),
}
WITH_TASKS = ("cann", "direct")


class Task(NamedTuple):
    ids: tuple[int, int]  # its stream's, and its own
    start_ns: int
    duration_ns: int
    name: str | None

    def is_like(self, other: Task) -> bool:
        is_as_long = abs(self.duration_ns - other.duration_ns) <= SAME_NS
        return is_as_long and abs(self.start_ns - other.start_ns) <= SAME_START_NS


@dataclass
class Trial:
    way: str
    results: list[dict[str, Any]] = field(default_factory=list)
    failure: str | None = None
    notes: list[str] = field(default_factory=list)
    operators: str = ""
    agreement: str = ""

    @property
    def median_ns(self) -> float:
        return float(statistics.median(result["median_ns"] for result in self.results))


def call(words: list[Any], folder: Path, seconds: float) -> tuple[str, str | None]:
    """What it printed, which is also kept in the folder; and why it failed, if it did."""
    with (log := folder / "output.txt").open("w") as output:
        try:
            status = subprocess.call(
                list(map(str, words)), cwd=folder, stdout=output, stderr=output, timeout=seconds
            )
        except (subprocess.TimeoutExpired, OSError) as error:
            return "", f"no end in {seconds:g} s" if not isinstance(error, OSError) else str(error)
    printed = log.read_text(errors="replace")
    last = " ".join(printed.strip().splitlines()[-LAST_LINES:])
    return printed, f"exit status {status}: {last}" if status else None


def run_once(trial: Trial, folder: Path, options: argparse.Namespace) -> None:
    folder.mkdir(parents=True)
    words = [sys.executable, PROGRAM, options.model.resolve(), options.runs, options.device]
    if trial.way != PLAIN:
        switch, ours = WAYS[trial.way]
        config = {"profiler": {"switch": switch, "output": "prof"}, "ge_prof": ours}
        (folder / "acl.json").write_text(json.dumps(config))
        words = [sys.executable, "-m", "ge_prof", "run", "--config", "acl.json", "--", *words]
    printed, trial.failure = call(words, folder, options.timeout)
    trial.results += [json.loads(path.read_text()) for path in folder.glob("times.json")]
    trial.notes += [] if trial.failure else printed.splitlines()


def tasks_of_msprof(copy: Path) -> Iterator[Task]:
    for path in copy.glob("mindstudio_profiler_output/task_time*.csv"):
        with path.open(newline="", errors="replace") as file:
            for row in csv.DictReader(file):
                times = (int(Decimal(row[x]) * 1000) for x in ("task_start(us)", "task_time(us)"))
                name = None if row["kernel_name"] == "N/A" else row["kernel_name"]
                yield Task(
                    (int(row["stream_id"]), int(row["task_id"])), next(times), next(times), name
                )


def unmatched(tasks: list[Task], others: list[Task]) -> list[Task]:
    by_ids = defaultdict(list)
    for other in others:
        by_ids[other.ids].append(other)
    return [task for task in tasks if not any(map(task.is_like, by_ids[task.ids]))]


def difference(ours: list[Task], theirs: list[Task]) -> str | None:
    """Of operators, in the time that msprof covers: it may export only one run of a model."""
    starts = [task.start_ns for task in theirs]
    first_ns, last_ns = min(starts) - SAME_START_NS, max(starts) + SAME_START_NS
    operators = [x for x in ours if x.name and first_ns <= x.start_ns <= last_ns]
    if wrong := unmatched(operators, theirs):
        return f"msprof lacks {len(wrong)} of our operators, or has other times, as for {wrong[0]}"
    if wrong := unmatched([task for task in theirs if task.name], ours):
        return f"we lack {len(wrong)} of msprof's operators, or have other times, as for {wrong[0]}"
    return None if operators else "msprof's tasks are from another time than ours"


def compare(trial: Trial, folder: Path, ours: list[Task], options: argparse.Namespace) -> None:
    """msprof writes into its copy, and exits 0 when it fails."""
    copy = shutil.copytree(next(folder.glob("prof/PROF_*")), folder / "msprof/PROF_copy")
    words = [options.msprof, "--export=on", f"--output={copy}"]
    if options.msprof.endswith(".py"):
        words = [sys.executable, options.msprof, "export", "summary", "-dir", copy]
    printed, failure = call(words, copy.parent, options.timeout)
    try:
        theirs = list(tasks_of_msprof(copy))
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        theirs, failure = [], f"its task_time.csv has another form ({error!r})"
    if theirs:
        trial.failure = difference(ours, theirs)
        trial.agreement = "differ" if trial.failure else "the same"
    else:
        trial.failure = f"msprof gave no tasks: {failure or printed.strip()[-300:]}"


def tasks_of(profile: Profile) -> list[Task]:
    return [
        Task((x["stream"], x["task"]), x["start_ns"], x["duration_ns"], x["op_name"])
        for x in profile.tasks
    ]


def examine(trial: Trial, folder: Path, options: argparse.Namespace) -> None:
    # A history is read only if it is named.
    ours = tasks_of(profile := read(folder / "prof", *folder.glob("prof/PROF_*")))
    operators = sum(bool(task.name) for task in ours)
    if not len(profile.loads):
        trial.failure = "the model's load was not recorded"
    elif trial.way != "monitor" and not any(folder.glob("prof/PROF_*")):
        trial.failure = "no capture was made"
    elif trial.way in (*WITH_TASKS, "device_history") and not operators:
        trial.failure = "no operator was recorded"
    elif trial.way in WITH_TASKS:
        trial.operators = f"{operators / trial.results[-1]['runs']:.4g}"
        if options.msprof:
            compare(trial, folder, ours, options)
        else:
            trial.agreement = "no msprof here"
    trial.notes += profile.warnings + [f"{profile.dropped} were dropped"] * bool(profile.dropped)


def summary(trials: list[Trial], options: argparse.Namespace) -> list[str]:
    plain, home = trials[0], Path(os.environ.get("ASCEND_HOME_PATH", "unknown")).resolve()
    soc = plain.results[0]["soc"] if plain.results else "unknown"
    lines = [
        f"ge_prof {ge_prof.__version__}, Python {platform.python_version()}, {platform.platform()}",
        f"SoC {soc}, CANN {home.name}; {options.model.name}, {options.runs} runs, "
        f"{options.rounds} times",
        "",
        "| With | Result | A run | Overhead | Operators a run | Tasks beside msprof's |",
        "|---|---|---|---|---|---|",
    ]
    for trial in trials:
        time = overhead = ""
        if trial.results:
            time, overhead = (
                duration(trial.median_ns),
                f"{trial.median_ns / plain.median_ns - 1:+.1%}",
            )
        if trial is plain and trial.results:
            spread = max(abs(x["median_ns"] / plain.median_ns - 1) for x in plain.results)
            overhead = f"noise ±{spread:.1%}"
        cells = trial.way, "FAILED" if trial.failure else "ok", time, overhead
        lines.append(f"| {' | '.join((*cells, trial.operators, trial.agreement))} |")
    lines.append("")
    for trial in trials:
        said = dict.fromkeys(filter(None, (trial.failure, *trial.notes)))
        lines += [f"- {trial.way}: {text}" for text in list(said)[:MOST_NOTES]]
    return lines


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/try-device", description=__doc__)
    parser.add_argument("model", type=Path, help="an .om file of static shape, for this chip")
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--runs", type=positive, default=100, help="in each process")
    parser.add_argument("--rounds", type=positive, default=3, help="processes for each collector")
    parser.add_argument("--timeout", type=positive, default=600, help="seconds, for each process")
    parser.add_argument(
        "--msprof",
        type=lambda text: os.path.abspath(shutil.which(text) or text),
        default=shutil.which("msprof"),
        help="that program or msprof.py (default: on PATH)",
    )
    options = parser.parse_args()
    if not options.model.is_file():
        parser.error(f"{options.model} is not a file")
    return options


def main() -> int:
    options, work = parse(), Path(tempfile.mkdtemp(prefix="ge_prof_try_"))
    trials = [Trial(way) for way in (PLAIN, *WAYS)]
    for number in range(options.rounds):  # in turns, so that drift touches all alike
        for trial in (x for x in trials if not x.failure and (x is trials[0] or trials[0].results)):
            print(f"Round {number + 1}: {trial.way}", file=sys.stderr, flush=True)
            run_once(trial, folder := work / trial.way / str(number), options)
            if trial.way != PLAIN and trial.results and not number:
                crash, trial.failure = trial.failure, None  # as it exited
                examine(trial, folder, options)
                trial.failure = "; ".join(filter(None, (crash, trial.failure))) or None
    if not trials[0].results:
        trials = trials[:1]
        trials[0].notes.append("Source CANN's set_env.sh, and give a static model for this chip.")
    text = "\n".join(map(printable, summary(trials, options)))
    print(text.replace(f"{work}/", "").replace(f"{options.model.resolve().parent}/", ""))
    print(f"The captures and each process's output are in {work}", file=sys.stderr)
    return int(any(trial.failure for trial in trials))


if __name__ == "__main__":
    sys.exit(main())
