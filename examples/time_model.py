"""Runs an OM file of static shape on zeros, and writes to times.json how long a run takes.

    python examples/time_model.py MODEL.om [RUNS] [DEVICE]

It knows nothing of ge_prof. tools/try-device runs it with each collector.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import acl

HUGE_FIRST, WARM_UP_RUNS, PAUSE_SECONDS = 0, 5, 1


def call(function: Any, *arguments: object) -> Any:
    """pyACL returns a code, or a value and a code."""
    result = function(*arguments)
    value, code = result if isinstance(result, tuple) else (None, result)
    if code:
        sys.exit(f"{function.__name__} gave {code}. {acl.get_recent_err_msg() or ''}")
    return value


def zeros(sizes: list[int]) -> int:
    dataset: int = acl.mdl.create_dataset()
    for size in sizes:
        address = call(acl.rt.malloc, size, HUGE_FIRST)
        call(acl.rt.memset, address, size, 0, size)
        call(acl.mdl.add_dataset_buffer, dataset, acl.create_data_buffer(address, size))
    return dataset


def main(path: str, runs: str = "100", device: str = "0") -> None:
    call(acl.init)
    call(acl.rt.set_device, int(device))
    model, description = call(acl.mdl.load_from_file, path), acl.mdl.create_desc()
    call(acl.mdl.get_desc, description, model)
    inputs, outputs = (
        zeros([size(description, index) for index in range(count(description))])
        for count, size in (
            (acl.mdl.get_num_inputs, acl.mdl.get_input_size_by_index),
            (acl.mdl.get_num_outputs, acl.mdl.get_output_size_by_index),
        )
    )
    time.sleep(PAUSE_SECONDS)  # for whatever the load set going to settle
    times = []
    for _ in range(WARM_UP_RUNS + int(runs)):
        began = time.perf_counter_ns()
        call(acl.mdl.execute, model, inputs, outputs)
        times.append(time.perf_counter_ns() - began)
    median_ns = statistics.median(times[WARM_UP_RUNS:])
    result = {"soc": acl.get_soc_name(), "runs": len(times), "median_ns": median_ns}
    Path("times.json").write_text(json.dumps(result))  # CANN's own output may cut into ours
    call(acl.mdl.unload, model)
    call(acl.rt.reset_device, int(device))
    call(acl.finalize)


if __name__ == "__main__":
    main(*sys.argv[1:])
