"""The stand-in for pyACL, with its models run on the stand-in machine in $LD_LIBRARY_PATH."""

import os
import runpy

from helpers import LOADERS
from standins.machine import Machine
from standins.machine.models import Model

_machine = Machine(os.environ["LD_LIBRARY_PATH"], late_bytes=0)
_plain = runpy.run_path(str(LOADERS / "acl.py"))
globals().update({name: value for name, value in _plain.items() if not name.startswith("_")})
_rt, _mdl, _models = _plain["rt"], _plain["mdl"], {}
_set_device, _load = _rt.set_device, _mdl.load_from_file


def set_device(device, /):
    _machine.open_device(device, True)
    return _set_device(device)


def load_from_file(path, /):
    model_id, code = _load(path)
    _models[model_id] = Model(_machine, model_id, {"conv": 0.002, "relu": 0.001})
    return model_id, code


_rt.set_device, _mdl.load_from_file = set_device, load_from_file
_mdl.execute = lambda model_id, inputs, outputs, /: _models[model_id].run() or 0
os.write(1, b"[INFO] a line of CANN's, with no end")
del set_device, load_from_file
