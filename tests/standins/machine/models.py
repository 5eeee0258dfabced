"""Models that run on the stand-in machine in real time, and report as GE and the runtime do."""

import ctypes
import struct
import threading
import time

from standins.machine import COMPACT, SCHEDULER, SPAN, TASK_LOG

MODEL, NODE, RUNTIME = 15000, 10000, 5000
EXECUTE, LOAD, LAUNCH, TRACK = 1, 2, 5, 802
ON_CORE, ON_AI_CPU = 0, 1
DEVICE = threading.Lock()  # it runs one model at a time


def now():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


class Model:
    """`operators` gives each one's seconds. One whose name begins with "Cpu" is on the AI CPU. A
    dynamic model launches its tasks at each run, and a static one as it loads."""

    def __init__(self, machine, model_id, operators, is_dynamic=False):
        self._machine, self._id, self._operators = machine, model_id, operators
        self._is_dynamic, self._loaded_ns, self._told_at = is_dynamic, now(), None
        self._runs = self._tasks = 0
        self._stream = 10 + model_id  # its own, as a stream's task ids never come twice in a round
        self._clock = machine._library.machine_device_clock
        self._clock.restype = ctypes.c_uint64

    def _span(self, aging, level, kind, begin, end, item):
        head = struct.pack("<HHII", 0x5A5A, level, kind, threading.get_native_id())
        self._machine.report(SPAN, aging, head + struct.pack("<4xQQQ", begin, end, item), 40, 40)

    def _launch(self, aging, name, task, at):
        if not self._machine.switches(0):
            return
        self._span(aging, NODE, LAUNCH, at, at + 2, self._machine.hash(name.encode()))
        kind = ON_AI_CPU if name.startswith("Cpu") else ON_CORE
        head = struct.pack("<HHII4xQ", 0x5A5A, RUNTIME, TRACK, threading.get_native_id(), at + 1)
        track = head + struct.pack("<HHIQ24x", 0, self._stream, task, kind)
        self._machine.report(COMPACT, aging, track, 64, 64)

    def _tell_of_load(self):
        """Again at each START, with its first times."""
        if self._machine.switches(0) and self._told_at != self._machine.starts():
            self._told_at = self._machine.starts()
            for kind, name in ((ON_CORE, b"KERNEL_AICORE"), (ON_AI_CPU, b"KERNEL_AICPU")):
                self._machine.name_type(RUNTIME, kind, name)
            self._span(0, MODEL, LOAD, self._loaded_ns - 1000, self._loaded_ns, self._id)
            for task, name in enumerate(() if self._is_dynamic else self._operators):
                self._launch(0, name, task, self._loaded_ns - 900 + 5 * task)

    def _log(self, task, is_end, counter):
        record = struct.pack("<HHHHQ48x", is_end, 0x6BD3, self._stream, task, counter)
        self._machine.feed(0, TASK_LOG, record, 64)

    def _mark(self, is_end):
        fields = self._clock(), self._runs, self._id, self._stream, 0, is_end
        if not self._is_dynamic:
            self._machine.feed(0, SCHEDULER, struct.pack("<BBH4xQQQHHH2x", 1, 10, 40, *fields), 40)

    def run(self, **slower):
        """It logs the times that it was given, however late its thread wakes."""
        began = now()
        with DEVICE:
            self._tell_of_load()
            self._runs += 1
            self._mark(0)
            for place, (name, seconds) in enumerate((self._operators | slower).items()):
                task = self._tasks % 65536 if self._is_dynamic else place
                self._tasks += 1
                if self._is_dynamic:
                    self._launch(1, name, task, now())
                self._log(task, 0, start := self._clock())
                time.sleep(seconds)
                self._log(task, 1, start + int(seconds * 50e6))
            self._mark(1)
        self._span(1, MODEL, EXECUTE, began, now(), self._id)
