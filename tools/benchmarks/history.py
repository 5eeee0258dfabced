"""What the device's history costs at 100,000 tasks a second, over the tests' stand-in machine."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.direct import SET_UP
from benchmarks.measure import Result, run_python

SECONDS = 60
# An execution is 1,000 tasks in 10 ms, and one in 500 is four times as slow. The stand-in's own
# work is on this thread, and is the same with no history.
SERVE = f"""
config["profiler"]["switch"] = SWITCH
memory = status("VmRSS")
ge_prof.init(config, collector="direct", monitor=True, device_history=HISTORY)
ge_prof.set_device(0), ge_prof.report_model_load(1, "det"), time.sleep(1)
cpu, own, began = time.process_time_ns(), time.thread_time_ns(), time.monotonic()
for number in range(1, 100 * {SECONDS}):
    with ge_prof.request("/detect"), ge_prof.execute(1):
        machine.run_tasks(0, 1000, LAUNCHES)
        time.sleep(0.04 if number % 500 == 0 else max(began + number / 100 - time.monotonic(), 0))
cpu = time.process_time_ns() - cpu - (time.thread_time_ns() - own)
memory = (status("VmHWM") - memory) * 1024
ge_prof.deinit()
stored = sum(os.path.getsize(f"{{top}}/{{x}}") for top, _, all in os.walk(OUTPUT) for x in all)
print(cpu / {SECONDS}e7, memory, stored, ge_prof.status().dropped)
"""


def _serve(folder: Path, name: str, switch: str, history: bool, launches: bool) -> list[float]:
    facts = f"OUTPUT, SWITCH, HISTORY, LAUNCHES = {(name, switch, history, launches)!r}"
    return run_python(facts + SET_UP + SERVE, folder)


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    base_cpu, base_memory, *_ = _serve(folder, "monitor", "off", False, False)
    cpu, memory, stored, dropped = _serve(folder, "history", "off", True, False)
    *_, captured, _ = _serve(folder, "capture", "on", False, False)
    yield Result("Percent of a core that it adds", cpu - base_cpu, "", 2)
    yield Result("Peak resident memory that it adds", memory - base_memory, "MB", 16)
    yield Result("Stored in a minute", stored, "MB", 2)
    yield Result("The same, beside a capture", stored, "MB", 2 / 30, "a capture", captured)
    yield Result("Records dropped", dropped, "", 0)
    cpu, *_ = _serve(folder, "dynamic", "off", True, True)
    yield Result("Percent of a core, with a launch for each task", cpu - base_cpu, "", 2)
