"""A device's tasks, each with its operator, its model, its iteration and its counters."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, Timeline, take
from ge_prof.analysis._columns.parallel import ahead
from ge_prof.analysis._columns.table import (
    Array,
    Column,
    Table,
    Text,
    concat,
    extend,
    factorize,
    repeat,
    text,
    without,
)
from ge_prof.analysis._decode import details
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.chips import nano
from ge_prof.analysis._decode.cores import Cores
from ge_prof.analysis._decode.device import DAVID, UNKNOWN, Device
from ge_prof.analysis._decode.device_tasks import AT_ONCE, DeviceTasks, Stretch, wholes_of
from ge_prof.analysis._decode.launches import CONTEXT_BITS, FLIP, NO_TEXT, engine_name
from ge_prof.analysis._decode.model_runs import RUN, model_runs
from ge_prof.analysis._decode.unfinished import CUT, ENDED, LEAST_CUT_NS
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.index import Index, field

# A row's role. A kernel is one that the host did not name, and a step is a task of a collective. A
# wrapper's time is in its sub-tasks' rows. The ignored are the profiler's own.
OPERATOR, COLLECTIVE, KERNEL, STEP, WRAPPER, STEPS_WRAPPER, OTHER, IGNORED, UNFINISHED = range(9)
KERNEL_TYPES = {None, "AI_CORE", "AI_CPU", "AIV_SQE"}
PROFILERS_TYPES = {"PROFILING_ENABLE", "PROFILING_DISABLE", FLIP}
NO_GRAPH = (
    "the operators of {} have only their kernels' names. It was loaded before the capture, and GE "
    "did not describe it again, as when it has freed the graph under ACL_MDL_WITHOUT_GRAPH_INT32; "
    "load it without that option, or start the capture first"
)
# What a task takes from the host's record as it is, and has where there is none.
OF_RECORD = {"time": -1, "thread": 0, "in_load": False, "is_bare": False, "is_step": False}
OF_RECORD |= {"stamp": 0, "launch_stamp": 0}
QUEUE_TYPES = {
    0: "AI_CORE",
    1: "AI_CPU",
    2: "AIV_SQE",
    3: "PLACE_HOLDER_SQE",
    4: "EVENT_RECORD_SQE",
}
QUEUE_TYPES |= {5: "EVENT_WAIT_SQE", 6: "NOTIFY_RECORD_SQE", 7: "NOTIFY_WAIT_SQE", 11: "SDMA_SQE"}
KERNEL_ENGINES = {
    "KERNEL_AICORE": "AI_CORE",
    "KERNEL_AIVEC": "AI_VECTOR_CORE",
    "KERNEL_AICPU": "AI_CPU",
}
KERNEL_ENGINES |= {"KERNEL_MIX_AIC": "MIX_AIC", "KERNEL_MIX_AIV": "MIX_AIV"}


def _carries_operator(tasks: Table, is_listed: Array) -> Array:
    """So that no time counts twice, an operator is either a task's listed sub-tasks or, if it has
    none, the whole task. Installed CANN chooses so too."""
    carries: Array = (tasks["context"] == UNKNOWN) | is_listed
    if is_listed.any():
        wholes = wholes_of(tasks, np.flatnonzero(is_listed))
        carries[wholes[wholes >= 0]] = False
    return carries


def _task_types(device: Device, tasks: Table, kinds: Text, rows: Array, engines: Array) -> Text:
    """The operator's engine, else the host's kind of task, else the device's."""
    labels = [KERNEL_ENGINES.get(label or "", label) for label in kinds.labels]
    queues = {} if device.chip in DAVID else QUEUE_TYPES
    types = Text.coded(take(kinds.codes, rows, len(labels)), [*labels, None])
    if (rows < 0).any():
        types = types.replace(rows < 0, Text.named(tasks["queue_type"], queues.get))
    return types.replace(engines >= 0, Text.named(engines, engine_name))


def _operators(sent: Table, listed: Table, rows: Array, contexts: Array) -> dict[str, Array]:
    """For tasks with these records: their launch's operator, or their own where it lists them."""
    found = {name: take(sent[name], rows, NO_TEXT) for name in ("name", "type")}
    found |= {name: take(sent[name], rows) for name in ("engine", "details")}
    found["is_listed"] = np.zeros(len(rows), bool)
    if len(listed):
        launches = take(sent["launch"], rows)
        parts = np.flatnonzero((contexts >= 0) & (launches >= 0))
        own = Timeline(listed["key"], np.zeros(len(listed), np.int8)).latest(
            launches[parts] << CONTEXT_BITS | contexts[parts],
            np.zeros(len(parts), np.int8),
            or_first=True,
        )
        parts, own = parts[own >= 0], own[own >= 0]
        found["is_listed"][parts] = True
        for name in ("name", "type", "engine", "details"):
            found[name][parts] = listed[name][own]
    return found


def _from_host(
    capture: Capture, device: Device, tasks: Table, sent: Table, listed: Table, rows: Array
) -> dict[str, Column]:
    host = capture.host
    found = _operators(sent, listed, rows, tasks["context"])
    kernels, is_listed = take(sent["kernel"], rows, NO_TEXT), found["is_listed"]
    # A kernel launched by itself stands for its operator, and from L1 up, for its type too.
    own = {name: take(sent[name], rows, absent) for name, absent in OF_RECORD.items()}
    is_unnamed = own["is_bare"] & (found["name"] == NO_TEXT)
    names, types = np.where(is_unnamed, kernels, found["name"]), found["type"]
    if not host.is_level_0:
        types = np.where(is_unnamed, kernels, types)
    is_listed |= own["is_bare"] & (tasks["context"] == 0)
    carries = _carries_operator(tasks, is_listed | own["is_step"] & (tasks["context"] >= 0))
    names[~carries] = types[~carries] = NO_TEXT
    streams = take(sent["stream"].astype(np.int64), rows)
    return {
        "stream": np.where(tasks["stream"] == UNKNOWN, streams, tasks["stream"]),
        "op_name": host.texts(names),
        "op_type": host.texts(types),
        "kernel_name": host.texts(kernels),
        "task_type": _task_types(device, tasks, text(sent, "kind"), rows, found["engine"]),
        "details": np.where(carries, found["details"], details.NONE),
        "carries": carries,
        **own,
    }


def _from_dbg_files(capture: Capture, tasks: Table, models: Text) -> dict[str, Column]:
    known = {}
    keys, codes = factorize(models.codes.astype(np.int64) << 32 | tasks["task"])
    operators = []
    for model, task in (divmod(key, 2**32) for key in keys.tolist()):
        if model not in known:
            known[model] = nano.read_operators(
                capture.host.folder, capture.name_in_files(str(models.labels[model]))
            )
        operators.append(known[model].get(task, nano.Operator(UNKNOWN, UNKNOWN, None, None)))
    return {
        "stream": np.array([operator.stream for operator in operators], np.int64)[codes],
        "op_name": Text.coded(codes, [operator.name for operator in operators]),
        "op_type": Text.coded(codes, [operator.type for operator in operators]),
        "kernel_name": Text.constant(None, len(codes)),
        "task_type": Text.coded(codes, [engine_name(operator.engine) for operator in operators]),
        "details": repeat(details.NONE, len(codes)),
        "carries": repeat(True, len(codes), np.bool_),
        **{name: repeat(absent, len(codes), type(absent)) for name, absent in OF_RECORD.items()},
    }


def _iterations(device: Device, runs: Index, ids: Array, begins: Array) -> dict[str, Array]:
    """`whole_run` tells apart the runs that lie wholly in the window: a fault repeats a number."""
    near = runs.between(int(begins[0]), min(int(begins[-1]) + 1, LAST_TICK))
    spans = Intervals(near["model"].astype(np.uint32), near["begin"].copy(), near["end"].copy())
    rows = spans.around(ids, begins + np.uint64(1))
    ends = (device.folder.chosen.holds(device.clock.time(near[end])) for end in ("begin", "end"))
    return {
        "iteration": take(near["iteration"].astype(np.int64), rows),
        "whole_run": take(
            np.where(np.logical_and(*ends), near["begin"].astype(np.int64), -1), rows
        ),
    }


def _matched(
    capture: Capture, device: Device, source: DeviceTasks, stretch: Stretch, tasks: Table
) -> tuple[Array, Table]:
    """Each task's model id, and what else the host says of it."""
    sent, listed = (concat(tables) for tables in zip(*stretch.sent))
    rows = source.matcher.match(sent, tasks)
    is_flip = source.matcher.are_flips(tasks, take(sent["time"], rows))
    rows[is_flip] = -1
    rest = ~is_flip if is_flip.any() else slice(None)
    source.losses.note_ran(sent, rows[rest], tasks[rest])
    found = Table(_from_host(capture, device, tasks, sent, listed, rows))
    if is_flip.any():
        flips = Text.constant(FLIP, len(rows))
        found = extend(found, task_type=text(found, "task_type").replace(is_flip, flips))
    ids = take(sent["model_id"], rows, abi.MSPROF_NO_MODEL)
    if len(static := np.flatnonzero(found["in_load"])):
        known = {name: found[name][static] for name in ("stream", "time", "thread")}
        owners = capture.owners_of(device, Table({**known, "model_id": ids[static]}))
        adopted = static[(ids[static] == abi.MSPROF_NO_MODEL) & (owners != abi.MSPROF_NO_MODEL)]
        ids = ids.copy()
        ids[static] = owners
        for model in (
            capture.model_names.at(ids[adopted], tasks["start_ns"][adopted]).trimmed().labels
        ):
            capture.host.folder.warn(NO_GRAPH.format(model))
    return ids, found


def _with_unfinished(capture: Capture, work: Table) -> Table:
    """Only kernels are of interest, and not one that a capture's end merely happened to cut."""
    if not work["fate"].any():
        return work
    is_open = work["fate"] != ENDED
    is_young = (work["fate"] == CUT) & (work["duration_ns"] < LEAST_CUT_NS) & capture.is_closed
    is_kept = ~is_open | (np.isin(work["role"], (OPERATOR, KERNEL, STEP)) & ~is_young)
    runs = np.where(
        np.isin(work["whole_run"], work["whole_run"][is_open & is_kept]), -1, work["whole_run"]
    )
    roles = np.where(is_open, np.int8(UNFINISHED), work["role"])
    kept: Table = extend(work, role=roles, whole_run=runs)[is_kept]
    return kept


def _roles(rows: Table) -> Array:
    types = text(rows, "task_type")
    roles = np.full(len(rows), OTHER, np.int8)
    roles[types.where(KERNEL_TYPES.__contains__) & (rows["time"] < 0)] = KERNEL
    roles[text(rows, "op_name").where(lambda name: name is not None)] = OPERATOR
    roles[~rows["carries"]] = WRAPPER
    roles[rows["is_step"]] = np.where(rows["carries"][rows["is_step"]], STEP, STEPS_WRAPPER)
    roles[types.where(PROFILERS_TYPES.__contains__)] = IGNORED
    return roles


def _task_starts(tasks: Table, start: Array, is_step: Array) -> Array:
    """For a sub-task of a collective, that of the task around it."""
    parts = np.flatnonzero(is_step & (tasks["context"] >= 0))
    starts = start.copy() if len(parts) else start
    if len(parts):
        wholes = wholes_of(tasks, parts)
        starts[parts] = np.where(wholes >= 0, start[wholes], start[parts])
    return starts


def with_operators(
    capture: Capture, device: Device, with_tensors: bool = False, with_counters: bool = True
) -> Iterator[tuple[Table, Array]]:
    """Each batch is in order of start. With it come the starts of tasks that have yet to end."""
    cores = Cores(device)
    samples = np.repeat(cores.records.samples(), 2 * with_counters)  # each is twice a task's size
    source = DeviceTasks(capture, device, with_tensors, samples)
    runs = Index(RUN, field("begin"), field("end"))
    for batch in model_runs(device):
        runs.blocks += runs.describe(batch)

    def table(stretch: Stretch) -> tuple[Table, Array]:
        # In time order the joins below read memory in order too.
        tasks = stretch.tasks[np.argsort(stretch.tasks["begin"], kind="stable")]
        start, ended = device.clock.time(tasks["begin"]), tasks["fate"] == ENDED
        if "model_id" in tasks.columns:
            ids = tasks["model_id"]
            models = capture.model_names.at(ids, start)
            found = Table(_from_dbg_files(capture, tasks, models))
        else:
            ids, found = _matched(capture, device, source, stretch, extend(tasks, start_ns=start))
            models = capture.model_names.at(ids, start)
        blocks = cores.blocks(tasks, details.blocks(found["details"]))
        multipliers, counted = (
            details.multipliers(found["details"]),
            found["carries"] & ended & with_counters,
        )
        columns: dict[str, Column] = {
            "device": repeat(device.number, len(start)),
            "task": tasks["task"],
            "context": tasks["context"],
            "model": models,
            "model_id": np.where(ids == abi.MSPROF_NO_MODEL, UNKNOWN, ids.astype(np.int64)),
            **_iterations(device, runs, ids, tasks["begin"]),
            "fate": tasks["fate"],
            "start_ns": start,
            "duration_ns": device.clock.between(tasks["begin"], tasks["end"]),
            "task_start_ns": _task_starts(tasks, start, found["is_step"]),
            "role": _roles(found),
            "blocks": blocks,
            **cores.figures(tasks, counted, blocks, multipliers),
        }
        result = extend(without(found, "carries", "is_step"), **columns)
        return _with_unfinished(capture, result), device.clock.time(stretch.open_since)

    yield from (batch for batch in ahead(table, source, AT_ONCE) if len(batch[0]))
    source.conclude()
