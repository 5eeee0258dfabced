"""The table of device tasks, each with its operator, its model and its iteration."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, take
from ge_prof.analysis._columns.table import Array, Column, Table, Text, factorize, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.chips import nano
from ge_prof.analysis._decode.device import DAVID, UNKNOWN, Device, Tasks
from ge_prof.analysis._decode.families import decode_tasks
from ge_prof.analysis._decode.launches import NO_TEXT, engine_name
from ge_prof.analysis._decode.matching import match
from ge_prof.analysis._store import abi
from ge_prof.analysis._tables.iterations import iterations_table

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


def _carries_operator(tasks: Tasks, is_listed: Array) -> Array:
    """So that no time counts twice, an operator is either a task's listed sub-tasks or, if it has
    none, the whole task. The vendor chooses so too, and at L0 always takes the whole task."""
    carries: Array = (tasks.context == UNKNOWN) | is_listed
    if is_listed.any():
        keys, wholes = tasks.stream << 32 | tasks.task, np.flatnonzero(tasks.context == UNKNOWN)
        spans = Intervals(keys[wholes], tasks.begin[wholes], tasks.end[wholes])
        owners = spans.around(keys[is_listed], tasks.end[is_listed])
        carries[wholes[owners[owners >= 0]]] = False
    return carries


def _task_types(device: Device, tasks: Tasks, rows: Array, engines: Array) -> Text:
    """The operator's engine, else the host's kind of task, else the device's."""
    kinds = device.launches.kind
    labels = [KERNEL_ENGINES.get(label or "", label) for label in kinds.labels]
    queues = {} if device.chip in DAVID else QUEUE_TYPES
    types = Text.coded(take(kinds.codes, rows, len(labels)), [*labels, None])
    if (rows < 0).any():
        types = types.replace(rows < 0, Text.named(tasks.queue_type, queues.get))
    return types.replace(engines >= 0, Text.named(engines, engine_name))


def _from_host(
    capture: Capture, device: Device, tasks: Tasks, start: Array
) -> tuple[Array, dict[str, Column]]:
    host, launches = capture.host, device.launches
    whole = not host.folder.has_gaps and not device.folder.has_gaps
    rows = match(device, host.folder.host_clock, tasks, start, flips_are_whole=whole)
    names, types, engines, is_listed = launches.operators(rows, tasks.context)
    kernels = take(launches.kernel_id, rows, NO_TEXT)
    # A kernel launched by itself stands for its operator, and from L1 up, for its type too.
    bare = (take(launches.launch, rows) < 0) & take(launches.is_operator, rows, False)
    names = np.where(bare, kernels, names)
    settings = host.folder.json("sample.json")
    if settings.get("prof_level", settings.get("profLevel")) in ("level0", "l0"):
        is_listed[:] = False
    else:
        types = np.where(bare, kernels, types)
        is_listed |= bare & (tasks.context == 0)
    other = ~_carries_operator(tasks, is_listed)
    names[other] = types[other] = NO_TEXT
    streams = take(launches.stream.astype(np.int64), rows)
    return take(launches.model_id, rows, abi.MSPROF_NO_MODEL), {
        "stream": np.where(tasks.stream == UNKNOWN, streams, tasks.stream),
        "op_name": host.texts(names),
        "op_type": host.texts(types),
        "kernel_name": host.texts(kernels),
        "task_type": _task_types(device, tasks, rows, engines),
    }


def _from_dbg_files(capture: Capture, tasks: Tasks, models: Text) -> dict[str, Column]:
    known = {}
    keys, codes = factorize(models.codes.astype(np.int64) << 32 | tasks.task)
    operators = []
    for model, task in (divmod(key, 2**32) for key in keys.tolist()):
        if model not in known:
            known[model] = nano.read_operators(capture.host.folder, str(models.labels[model]))
        operators.append(known[model].get(task, nano.Operator(UNKNOWN, UNKNOWN, None, None)))
    return {
        "stream": np.array([operator.stream for operator in operators], np.int64)[codes],
        "op_name": Text.coded(codes, [operator.name for operator in operators]),
        "op_type": Text.coded(codes, [operator.type for operator in operators]),
        "kernel_name": Text.constant(None, len(codes)),
        "task_type": Text.coded(codes, [engine_name(operator.engine) for operator in operators]),
    }


def tasks_table(capture: Capture, device: Device) -> Table:
    tasks = decode_tasks(device)
    # In time order the joins below read memory in order too.
    order = np.argsort(tasks.begin, kind="stable")
    tasks = replace(tasks, **{n: c[order] for n, c in vars(tasks).items() if c is not None})
    start, duration = device.clock.time(tasks.begin), device.clock.between(tasks.begin, tasks.end)
    if tasks.model_id is None:
        ids, operators = _from_host(capture, device, tasks, start)
        models = capture.model_names.at(ids, start)
    else:
        ids, models = tasks.model_id, capture.model_names.at(tasks.model_id, start)
        operators = _from_dbg_files(capture, tasks, models)
    runs = iterations_table(capture, device)
    spans = Intervals(runs["model_id"], runs["start_ns"], runs["start_ns"] + runs["duration_ns"])
    return capture.table(
        {
            "device": repeat(device.number, len(start)),
            "stream": operators.pop("stream"),
            "task": tasks.task,
            "context": tasks.context,
            "model": models,
            "model_id": np.where(ids == abi.MSPROF_NO_MODEL, UNKNOWN, ids.astype(np.int64)),
            "iteration": take(runs["iteration"], spans.around(ids, start + 1)),
            **operators,
            "start_ns": start,
            "duration_ns": duration,
        },
        OPTIONAL,
    )
