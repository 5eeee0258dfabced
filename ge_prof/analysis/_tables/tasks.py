"""The table of device tasks, each with its operator, its model and its iteration."""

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
)
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.chips import nano
from ge_prof.analysis._decode.device import DAVID, UNKNOWN, Device
from ge_prof.analysis._decode.device_tasks import AT_ONCE, DeviceTasks, Stretch, wholes_of
from ge_prof.analysis._decode.launches import CONTEXT_BITS, NO_TEXT, engine_name
from ge_prof.analysis._decode.model_runs import RUN, model_runs
from ge_prof.analysis._store import abi
from ge_prof.analysis._store.clock import LAST_TICK
from ge_prof.analysis._store.index import Index, field
from ge_prof.analysis._tables.definition import Definition

OPTIONAL = ("stream", "context", "model_id", "iteration")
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
    none, the whole task. The vendor chooses so too, and at L0 always takes the whole task."""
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
    found |= {"engine": take(sent["engine"], rows), "is_listed": np.zeros(len(rows), bool)}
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
        for name in ("name", "type", "engine"):
            found[name][parts] = listed[name][own]
    return found


def _from_host(
    capture: Capture, device: Device, tasks: Table, sent: Table, listed: Table, rows: Array
) -> dict[str, Column]:
    host = capture.host
    found = _operators(sent, listed, rows, tasks["context"])
    kernels, is_listed = take(sent["kernel"], rows, NO_TEXT), found["is_listed"]
    # A kernel launched by itself stands for its operator, and from L1 up, for its type too.
    bare = take(sent["is_bare"], rows, False)
    names, types = np.where(bare, kernels, found["name"]), found["type"]
    if host.is_level_0:
        is_listed[:] = False
    else:
        types = np.where(bare, kernels, types)
        is_listed |= bare & (tasks["context"] == 0)
    other = ~_carries_operator(tasks, is_listed)
    names[other] = types[other] = NO_TEXT
    streams = take(sent["stream"].astype(np.int64), rows)
    return {
        "stream": np.where(tasks["stream"] == UNKNOWN, streams, tasks["stream"]),
        "op_name": host.texts(names),
        "op_type": host.texts(types),
        "kernel_name": host.texts(kernels),
        "task_type": _task_types(device, tasks, text(sent, "kind"), rows, found["engine"]),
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
    }


def _iterations(runs: Index, ids: Array, begins: Array) -> Array:
    near = runs.between(int(begins[0]), min(int(begins[-1]) + 1, LAST_TICK))
    spans = Intervals(near["model"].astype(np.uint32), near["begin"].copy(), near["end"].copy())
    return take(near["iteration"].astype(np.int64), spans.around(ids, begins + np.uint64(1)))


def _of_device(capture: Capture, device: Device) -> Iterator[Table]:
    source, runs = DeviceTasks(capture, device), Index(RUN, field("begin"), field("end"))
    for batch in model_runs(device):
        runs.blocks += runs.describe(batch)

    def table(stretch: Stretch) -> Table:
        # In time order the joins below read memory in order too.
        tasks = stretch.tasks[np.argsort(stretch.tasks["begin"], kind="stable")]
        start = device.clock.time(tasks["begin"])
        if "model_id" in tasks.columns:
            ids = tasks["model_id"]
            models = capture.model_names.at(ids, start)
            operators = _from_dbg_files(capture, tasks, models)
        else:
            sent, listed = (concat(tables) for tables in zip(*stretch.sent))
            rows = source.matcher.match(sent, extend(tasks, start_ns=start))
            ids = take(sent["model_id"], rows, abi.MSPROF_NO_MODEL)
            models = capture.model_names.at(ids, start)
            operators = _from_host(capture, device, tasks, sent, listed, rows)
        return capture.table(
            {
                "device": repeat(device.number, len(start)),
                "stream": operators.pop("stream"),
                "task": tasks["task"],
                "context": tasks["context"],
                "model": models,
                "model_id": np.where(ids == abi.MSPROF_NO_MODEL, UNKNOWN, ids.astype(np.int64)),
                "iteration": _iterations(runs, ids, tasks["begin"]),
                **operators,
                "start_ns": start,
                "duration_ns": device.clock.between(tasks["begin"], tasks["end"]),
            },
            OPTIONAL,
        )

    return ahead(table, source, AT_ONCE)


def _batches(capture: Capture) -> Iterator[Table]:
    if not capture.devices and capture.host.streams.names(r".*\.task_track"):
        capture.host.folder.warn("tasks were launched, but no device_<n> folder lies beside it")
    for device in capture.devices:
        yield from _of_device(capture, device)


TABLE = Definition(
    _batches,
    "device stream task context model:str model_id iteration "
    "op_name:str op_type:str kernel_name:str task_type:str start_ns duration_ns",
    model="model",
    order=("device", "start_ns"),
)
