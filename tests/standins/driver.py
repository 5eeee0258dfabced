"""Works a stand-in as the rest of CANN would, and reads what it saw."""

import ctypes
import itertools
import json
import mmap
import os
import struct
import time
from ctypes import c_bool, c_char, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

INIT, START, STOP, FINALIZE, SUBSCRIBE, UNSUBSCRIBE = range(6)
CONTROL_SWITCH = 1
COMMAND_LENGTH = 5424
L0 = 0x800
FIRST_TICK = 1 << 60
KNOBS = ("init_result", "report_result", "report_delay_us", "command_length", "hold_replay")
KNOBS += ("hold_finalize", "device_busy", "run_log_off")

Callback = ctypes.CFUNCTYPE(ctypes.c_int32, c_uint32, c_void_p, c_uint32)


class _LedgerEvent(ctypes.Structure):
    _fields_ = (
        ("what", c_char * 32),
        ("first", c_uint64),
        ("second", c_uint64),
        ("size", c_size_t),
    )


class Event(NamedTuple):
    what: str
    first: int
    second: int
    data: bytes


def command(kind, bits=0, devices=(), length=COMMAND_LENGTH):
    """The bytes of a MsprofCommandHandle, cut to `length`."""
    data = bytearray(COMMAND_LENGTH)
    struct.pack_into(f"<QQI{len(devices)}I", data, 0, bits, 0, len(devices), *devices)
    struct.pack_into("<II", data, 276, 0xFFFFFFFF, kind)
    return bytes(data[:length])


def is_loaded(name):
    """Whether this process has mapped a file whose path ends in `name`."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    return any(line.endswith(str(name)) for line in lines)


@dataclass
class Cann:
    """One installed stand-in. Looking at what happened does not load it; acting does."""

    kind: str
    home: Path
    ledger_path: Path
    violations_path: Path

    @property
    def library(self):
        return self.home / "lib64" / "libprofapi.so"

    @property
    def collector(self):
        """What ge_prof's status calls it."""
        return {"full": "cann", "nano": "cann-nano"}[self.kind]

    def environment(self):
        return {"LD_LIBRARY_PATH": self.library.parent, "STANDIN_VIOLATIONS": self.violations_path}

    # ---- Acting as the runtime, or as another profiler ----

    def load(self):
        """Puts libprofapi.so in the process, as `import acl` does, and returns it."""
        front = ctypes.CDLL(str(self.library))
        front.MsprofGetHashId.argtypes = (c_char_p, c_size_t)
        front.MsprofGetHashId.restype = front.MsprofSysCycleTime.restype = c_uint64
        return front

    def load_runtime(self):
        (runtime,) = self.library.parent.glob("liba*cl*.so")
        return ctypes.CDLL(str(runtime))

    def acl_init(self, profiler=None):
        """Calls MsprofInit as aclInit does, for a config with this "profiler" value or none."""
        if profiler is None:
            return self.load().MsprofInit(0xFF, None, 0)
        text = json.dumps(profiler, ensure_ascii=False).encode()
        return self.load().MsprofInit(1, text, len(text))

    def set_device(self, device):
        return self.load().MsprofNotifySetDevice(0, device, c_bool(True))

    def open_capture(self, device=0):
        """Opens and starts a capture that is not ge_prof's."""
        assert self.acl_init({"switch": "on", "output": os.path.abspath("theirs")}) == 0
        assert self.set_device(device) == 0

    def finalize(self):
        return self.load().MsprofFinalize()

    def listen(self, module):
        """Registers a callback. The list that is returned fills with each (type, switch)."""
        heard = []

        def hear(_control, data, _length):
            heard.append(struct.unpack("<Q272xI", ctypes.string_at(data, 284))[::-1])
            return 0

        callback = Callback(hear)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))  # it can never be unregistered
        self.load().MsprofRegisterCallback(module, callback)
        return heard

    def send(self, data, length=None, control=CONTROL_SWITCH):
        """Gives `data` to every callback, placed so that reading past its end is a crash."""
        if data is None:
            return self.load().standin_send(control, None, length)
        room = -(-len(data) // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = mmap.mmap(-1, room + mmap.PAGESIZE)
        pages[room - len(data) : room] = data
        end = ctypes.addressof(c_char.from_buffer(pages)) + room
        assert ctypes.CDLL(None).mprotect(c_void_p(end), c_size_t(mmap.PAGESIZE), 0) == 0
        return self.load().standin_send(control, c_void_p(end - len(data)), len(data))

    def turn(self, **knobs):
        """Sets knobs, which ledger.h describes."""
        for name, value in knobs.items():
            self._ledger().ledger_set_knob(KNOBS.index(name), int(value))

    def finish_replays(self):
        """Lets the replays to late callbacks go, and waits for them."""
        self.turn(hold_replay=False)
        while self.count("replay ended") < self.count("replay begun"):
            time.sleep(0.001)

    # ---- Looking ----

    def events(self, *whats):
        """The events with these names, or all of them, oldest first."""
        get = self._ledger().ledger_get
        found = []
        for address in itertools.takewhile(bool, map(get, itertools.count())):
            raw = _LedgerEvent.from_address(address)
            if not whats or raw.what.decode() in whats:
                data = ctypes.string_at(address + ctypes.sizeof(raw), raw.size)
                found.append(Event(raw.what.decode(), raw.first, raw.second, data))
        return found

    def count(self, what):
        return self._ledger().ledger_count(what.encode())

    def is_capturing(self):
        return self.count("capture opened") > self.count("capture closed")

    def folders(self):
        return [os.fsdecode(event.data) for event in self.events("capture opened")]

    def configs(self):
        """What each MsprofInit that had a text was given."""
        return [json.loads(event.data) for event in self.events("MsprofInit") if event.data]

    def devices(self):
        """The devices announced, in order."""
        return [event.second for event in self.events("device opened")]

    def loads(self, capture=-1):
        """The (model id, name) of each model-load record stored in one capture."""
        names = {event.first: event.data.decode() for event in self.events("hash")}
        captures = []
        for event in self.events("capture opened", "additional"):
            if event.what == "capture opened":
                captures.append([])
                continue
            level, kind, model_id, name = struct.unpack_from("<2xHI16xI4xQ", event.data)
            if (level, kind) == (15000, 8):
                captures[-1].append((model_id, names.get(name)))
        return captures[capture]

    def take_violations(self):
        """The violations in any process since the last call. The fixture wants none left."""
        if not self.violations_path.exists():
            return []
        lines = self.violations_path.read_text().splitlines()
        self.violations_path.unlink()
        return lines

    def _ledger(self):
        ledger = ctypes.CDLL(str(self.ledger_path))
        ledger.ledger_get.argtypes = (c_size_t,)
        ledger.ledger_get.restype = c_void_p
        ledger.ledger_count.restype = c_size_t
        return ledger
