"""Builds the stand-in machine of machine.h, and drives it from inside the process under test."""

import ctypes
import json
import re
from pathlib import Path

from standins.build import compile_library, release_options

SCHEDULER, TASK_LOG = 44, 50
COMPACT, ADDITIONAL, SPAN, EVENT, TYPE_NAME, HASH = 4, 5, 9, 10, 11, 12
FACTS = {"online": 2, "chip": 5, "host_khz": 0, "host_ticks": 0, "device_khz": 50_000}
FACTS |= {"device_ticks": 0, "largest_piece": 997, "late_bytes": 100}
RESULTS = {"failed": ctypes.c_char_p, "callback": ctypes.c_void_p, "switches": ctypes.c_uint64}
RESULTS |= {"first_switches": ctypes.c_uint64, "feed": ctypes.c_bool, "is_running": ctypes.c_bool}
LIBRARIES = {
    "libascend_hal.so": ["machine/hal.c", "machine/faults.c"],
    "libprofapi.so": ["machine/tools.c"],
    "libacl_rt.so": ["machine/runtime.c"],
}


def build(folder, release="9.1"):
    folder, built = Path(folder).resolve(), []
    folder.mkdir(exist_ok=True)
    options = ["-O2", "-Wl,-rpath,$ORIGIN", *release_options(release)]
    compile_library(folder / "libprofimpl.so", ["machine/back.c"], *options)
    for name, sources in LIBRARIES.items():
        soname = f"-Wl,-soname,{name}"
        built.append(compile_library(folder / name, [*sources, *built], *options, soname))
    return folder


class Machine:
    """`machine.x(...)` calls machine_x. Making one loads the libraries, as importing acl would."""

    def __init__(self, folder, **facts):
        self._library = ctypes.CDLL(str(Path(folder, "libacl_rt.so")))
        self.describe(**facts)

    def __getattr__(self, name):
        function = getattr(self._library, f"machine_{name}")
        function.restype = RESULTS.get(name, ctypes.c_int)
        return lambda *args: function(*(ctypes.c_uint64(a) if type(a) is int else a for a in args))

    def describe(self, **facts):
        self.set((ctypes.c_int64 * len(FACTS))(*(FACTS | facts).values()))

    def hash(self, text):
        signature = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t)
        return signature(self.callback(HASH))(text, len(text))

    def name_type(self, level, kind, name):
        arguments = ctypes.c_uint16, ctypes.c_uint32, ctypes.c_char_p, ctypes.c_size_t
        ctypes.CFUNCTYPE(ctypes.c_int32, *arguments)(self.callback(TYPE_NAME))(
            level, kind, name, len(name)
        )


class Recording:
    """A capture of one device, to be played into a machine as its runtime and device gave it."""

    def __init__(self, parent):
        (self._folder,) = Path(parent).glob("PROF_*")
        (self._device_folder,) = self._folder.glob("device_*")
        self.device = int(self._device_folder.name.removeprefix("device_"))

    def _text(self, name):
        return (self._device_folder / f"{name}.{self.device}").read_text()

    def _anchor(self, name, clock="cntvct"):
        return int(re.search(rf"{clock}:\s*(\d+)", self._text(name))[1])

    def facts(self):
        info = json.loads(self._text("info.json"))
        host_mhz = info["CPU"][0]["Frequency"]  # with none, the host's stamps are ns
        host_clock = "cntvct" if host_mhz else "clock_monotonic_raw"
        return {
            "online": self.device + 1,
            "chip": int(info["platform_version"]),
            "host_khz": round(float(host_mhz or 1000) * 1000),
            "host_ticks": self._anchor("host_start.log", host_clock),
            "device_khz": round(float(info["DeviceInfo"][0]["hwts_frequency"]) * 1000),
            "device_ticks": self._anchor("dev_start.log"),
        }

    def _streams(self):
        streams = {}
        slices = [p for p in self._folder.glob("*/data/*.slice_*") if p.suffix != ".done"]
        for path in sorted(slices, key=lambda path: int(path.suffix.removeprefix(".slice_"))):
            streams[path.stem] = streams.get(path.stem, b"") + path.read_bytes()
        return streams

    def play(self, machine, names_are_old=False):
        """Old names were hashed before the capture, so that only MsprofId2Str has them."""
        streams = self._streams()
        for line in streams.pop("unaging.additional.hash_dic").splitlines():
            number, _, text = line.partition(b":")
            if names_are_old or machine.hash(text) != int(number):
                machine.know_name(int(number), text)
        for line in streams.pop("unaging.additional.type_info_dic").splitlines():
            key, _, name = line.partition(b":")
            machine.name_type(*map(int, key.split(b"_")), name)
        for name, data in streams.items():
            first, family, *_ = name.split(".")
            if channel := {"stars_soc": TASK_LOG, "ts_track": SCHEDULER}.get(first):
                assert machine.feed(self.device, channel, data, len(data))
            elif family == "api_event":
                for start in range(0, len(data), 40):
                    record = data[start : start + 40]
                    kind = EVENT if record[24:32] == b"\xff" * 8 else SPAN
                    machine.report(kind, int(first == "aging"), record, 40, 40)
            elif family in ("compact", "additional"):
                kind, size = (COMPACT, 64) if family == "compact" else (ADDITIONAL, 256)
                machine.report(kind, int(first == "aging"), data, len(data), size)
