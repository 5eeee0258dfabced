"""The embedded collector, driven through its ABI as an executor would drive libprofapi."""

import ctypes
import json
import struct

import ge_prof

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_uint32, ctypes.c_void_p, ctypes.c_uint32)


def load():
    library = ctypes.CDLL(ge_prof.collector_path())
    library.MsprofGetHashId.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    library.MsprofGetHashId.restype = library.MsprofSysCycleTime.restype = ctypes.c_uint64
    library.MsprofGetPath.restype = ctypes.c_char_p
    return library


def init(library, **settings):
    text = json.dumps({"switch": "on", "output": "prof"} | settings).encode()
    return library.MsprofInit(1, text, len(text))


def span(level, kind, begin=1, end=2, item=0, thread=1):
    return struct.pack("<HHIIIQQQ", 0x5A5A, level, kind, thread, 0, begin, end, item)


def info(size, level, kind, payload=b""):
    return struct.pack("<HHIIIQ", 0x5A5A, level, kind, 1, len(payload), 1) + payload.ljust(
        size - 24, b"\0"
    )
