"""A stand-in for pyACL: positional arguments, integer pointers, and codes instead of exceptions.

Where a libprofapi.so is on the loader's path, it calls that as aclInit and the runtime do. Its
models copy 16 bytes of input to their output. A load waits while `<path>.hold` exists.
"""

import collections
import ctypes
import itertools
import json
import os
import re
import sys
import threading
import time
import types
from pathlib import Path

BAD_PARAMETER, ALREADY_INITIALISED, NO_CONTEXT = 100000, 100002, 107002
GE_FAILED, PROFILER_IS_RUNNING = 500002, 100042
NO_MEMORY = 207001
DEVICES, TENSOR_SIZE = 2, 16

try:
    _profapi = ctypes.CDLL("libprofapi.so")
except OSError:
    _profapi = None

rt = sys.modules["acl.rt"] = types.ModuleType("acl.rt")
mdl = sys.modules["acl.mdl"] = types.ModuleType("acl.mdl")
prof = sys.modules["acl.prof"] = types.ModuleType("acl.prof")
_errors = collections.defaultdict(list)  # by thread, until they are read
_state = types.SimpleNamespace(initialised=False, models=set())
scene = types.SimpleNamespace(seconds=0, code=0, room=1 << 32)  # for a test to set
_set, _contexts = collections.Counter(), {}  # what keeps each device open
_objects, _handles = {}, itertools.count(0x1000)


def _in(module):
    def add(function):
        setattr(module, function.__name__, function)
        return function

    return add


def _new(value):
    handle = next(_handles)
    _objects[handle] = value
    return handle


def _destroy(handle, /):
    return BAD_PARAMETER if _objects.pop(handle, None) is None else 0


def init(path=None, /):
    if _state.initialised:
        return ALREADY_INITIALISED
    _state.initialised = True
    profiler = json.loads(Path(path).read_text()).get("profiler") if path else None
    text = json.dumps(profiler).encode()
    if _profapi and profiler:
        return BAD_PARAMETER if _profapi.MsprofInit(1, text, len(text)) else 0
    if _profapi:
        _profapi.MsprofInit(0xFF, None, 0)
    return 0


def finalize():
    _state.initialised, _state.models = False, set()
    _set.clear()
    _contexts.clear()
    return _profapi.MsprofFinalize() if _profapi else 0


def finalize_reference():
    """It gives the references that are left, and a code. Here there are two to begin with."""
    _state.references = getattr(_state, "references", 2) - 1
    return _state.references, 0


def get_soc_name():
    return "Ascend310P3"


def get_recent_err_msg():
    if not (lines := _errors.pop(threading.get_ident(), None)):
        return None
    head = f"E19999: Inner Error!\nE19999[PID: {os.getpid()}] {lines[0][0]} (E19999):  "
    return head + "".join(f"{line}[FUNC:Load][FILE:model.cc][LINE:7]\n" for _, line in lines)


def _fail(code, line):
    seconds, us = divmod(time.time_ns() // 1000, 10**6)
    stamp = f"{time.strftime('%F-%T', time.localtime(seconds))}.{us // 1000:03}.{us % 1000:03}"
    _errors[threading.get_ident()].append((stamp, line))
    return 0, code


def _finalize_profiler():
    """In a capture that a config opened it is refused, and yet frees the collector's buffers."""
    _profapi.standin_free_buffers()
    return PROFILER_IS_RUNNING


def create_data_buffer(address, size, /):
    return _new((address, size))


def _open_devices():
    return {*+_set, *_contexts.values()}


def _notify(device):
    """The runtime tells libprofapi of every set_device, and of a device's last release."""
    if _profapi:
        visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "0,1").split(",")
        is_open = ctypes.c_bool(device in _open_devices())
        _profapi.MsprofNotifySetDevice(0, int(visible[device]), is_open)
    return 0


def _released(device):
    return 0 if device in _open_devices() else _notify(device)


@_in(rt)
def set_device(device, /):
    if not 0 <= device < DEVICES:
        return BAD_PARAMETER
    _set[device] += 1
    return _notify(device)


@_in(rt)
def create_context(device, /):
    if not 0 <= device < DEVICES:
        return 0, BAD_PARAMETER
    context = next(_handles)
    _contexts[context] = device
    return context, _notify(device)


@_in(rt)
def destroy_context(context, /):
    return _released(_contexts.pop(context)) if context in _contexts else BAD_PARAMETER


@_in(rt)
def reset_device(device, /):
    _set[device] = max(_set[device] - 1, 0)
    return _released(device)


@_in(rt)
def reset_device_force(device, /):
    _set[device] = 0
    return _released(device)


@_in(rt)
def malloc(size, policy, /):
    if size > scene.room:
        return _fail(NO_MEMORY, "there is no room")
    memory = ctypes.create_string_buffer(min(size, 1 << 16))
    _objects[ctypes.addressof(memory)] = memory
    return ctypes.addressof(memory), 0


@_in(rt)
def synchronize_stream(stream, /):
    time.sleep(scene.seconds)
    return scene.code and _fail(scene.code, f"the stream failed with {scene.code}")[1]


@_in(rt)
def memcpy(to, room, source, size, kind, /):
    ctypes.memmove(to, source, min(size, room))
    return 0


def _load(is_model):
    if not _open_devices() or not is_model:
        return 0, BAD_PARAMETER if _open_devices() else NO_CONTEXT
    model_id = next(number for number in itertools.count(1) if number not in _state.models)
    _state.models.add(model_id)
    return model_id, 0


def _load_file(path, /, *memory):
    if not isinstance(path, str):
        raise TypeError("args parse failed")
    while os.path.exists(f"{path}.hold"):
        time.sleep(0.01)
    data = Path(path).read_bytes() if os.path.isfile(path) else b""
    if (soc := re.search(r"Ascend\w{5}", data.decode("latin-1"))) and soc[0] != get_soc_name():
        return _fail(GE_FAILED, f"Model soc version[{soc[0]}] is not support in this device")
    return _load(data[:4] == b"IMOD")


@_in(mdl)
def set_config_opt(handle, option, value, /):
    _objects[handle][option] = value
    return 0


@_in(mdl)
def add_dataset_buffer(dataset, buffer, /):
    _objects[dataset].append(_objects[buffer])
    return dataset, 0


@_in(mdl)
def execute(model_id, inputs, outputs, /):
    if inputs in _objects:
        ctypes.memmove(_objects[outputs][0][0], _objects[inputs][0][0], TENSOR_SIZE)
    return 0 if model_id in _state.models else BAD_PARAMETER


@_in(mdl)
def unload(model_id, /):
    code = 0 if model_id in _state.models else BAD_PARAMETER
    _state.models.discard(model_id)
    return code


@_in(mdl)
def bundle_get_model_id(bundle_id, index, /):
    if bundle_id not in _state.models or index > 1:
        return 0, BAD_PARAMETER
    _state.models.add(model_id := 100 * bundle_id + index)
    return model_id, 0


destroy_data_buffer = rt.free = _destroy
mdl.destroy_desc = mdl.destroy_dataset = mdl.destroy_config_handle = _destroy
create_tensor_desc = lambda kind, dims, layout, /: _new(dims)  # noqa: E731
mdl.set_dataset_tensor_desc = lambda dataset, description, index, /: (dataset, 0)
mdl.set_dynamic_batch_size = mdl.set_dynamic_hw_size = mdl.set_input_dynamic_dims = lambda *_: 0
rt.record_event = lambda event, stream, /: 0
rt.query_event_status = lambda event, /: (int(not scene.seconds), 0)
prof.finalize = _finalize_profiler
rt.set_context = lambda context, /: 0
mdl.load_from_file = mdl.load_from_file_with_mem = mdl.bundle_load_from_file = _load_file
mdl.load_from_mem = mdl.load_from_mem_with_mem = lambda address, size, /, *memory: _load(size)
mdl.load_with_config = lambda handle, /: _load_file(_objects[handle][2])
mdl.execute_async = lambda model_id, inputs, outputs, stream, /: execute(model_id, inputs, outputs)
mdl.create_desc = mdl.create_config_handle = lambda: _new({})
mdl.create_dataset = lambda: _new([])
mdl.get_num_inputs = mdl.get_num_outputs = lambda description, /: 1
rt.memset = lambda address, room, value, size, /: 0
mdl.get_desc = lambda description, model_id, /: 0
mdl.get_input_size_by_index = mdl.get_output_size_by_index = lambda *_: TENSOR_SIZE
mdl.load_from_file_with_q = _load_file
mdl.load_from_mem_with_q = mdl.bundle_load_from_mem = mdl.load_from_mem
mdl.execute_v2 = lambda model_id, inputs, outputs, stream, config, /: execute(
    model_id, inputs, outputs
)
mdl.bundle_unload = lambda bundle_id, /: unload(bundle_id)
