"""ACL's calls, made from Python as a program that links it would make them."""

import ctypes
import json
import os
from ctypes import byref, c_size_t, c_uint32
from pathlib import Path

import ge_prof
from helpers import ON
from om_files import write_om

PRELOAD = {"LD_PRELOAD": ge_prof.preload_path(), "GE_PROF_CONFIG": "acl.json"}
EMBEDDED = ON | {"ge_prof": {"collector": "embedded", "monitor": True}}


class Calls:
    """ACL is loaded RTLD_LOCAL, and its names are looked up as the loader would for a program."""

    def __init__(self, config=EMBEDDED, starts=True):
        Path("acl.json").write_text(json.dumps(config))
        self.path = os.fsencode(write_om(Path("det.om")))
        self.memory = Path("det.om").read_bytes(), Path("det.om").stat().st_size
        self.library = ctypes.CDLL("libascendcl.so")
        self._program = ctypes.CDLL(None, use_errno=True)
        if starts:
            assert (self.aclInit(None), self.aclrtSetDevice(0)) == (0, 0)

    def __getattr__(self, name):
        def call(*args):
            return self._program[name](*(c_size_t(x) if isinstance(x, int) else x for x in args))

        return call

    def load(self, name="aclmdlLoadFromFile", before=(b"det.om",), after=()):
        model_id = c_uint32()
        assert getattr(self, name)(*before, byref(model_id), *after) == 0, name
        return model_id.value
