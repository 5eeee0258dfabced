"""A model on pyACL, or on ONNX Runtime where `acl` does not import or $ON_CPU is set.

Nothing here knows of ge_prof: its hooks see these calls.
"""

import functools
import importlib.util
import os
from pathlib import Path
from typing import Any, Union

import numpy as np

HAS_ACL = importlib.util.find_spec("acl") is not None and "ON_CPU" not in os.environ
HUGE_FIRST, TO_DEVICE, TO_HOST = 0, 1, 2


class OnnxModel:
    suffix = ".onnx"

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the workers are the parallelism
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        (self._input,) = self._session.get_inputs()

    def infer(self, data: bytes) -> bytes:
        batch = np.frombuffer(data, np.float32).reshape(-1, self._input.shape[1])
        return bytes(self._session.run(None, {self._input.name: batch})[0].tobytes())

    def close(self) -> None:
        del self._session


def _ok(result: Any) -> Any:
    """pyACL returns a code, or a value and a code."""
    value, code = result if isinstance(result, tuple) else (None, result)
    if code:
        raise RuntimeError(f"ACL error {code}")
    return value


@functools.cache
def _acl() -> Any:
    import acl

    _ok(acl.init())
    _ok(acl.rt.set_device(0))
    return acl


class OmModel:
    """For a model with one input and one output, used from the thread that loaded it."""

    suffix = ".om"

    def __init__(self, path: Path) -> None:
        acl = _acl()
        self._id = _ok(acl.mdl.load_from_file(str(path)))
        description = acl.mdl.create_desc()
        _ok(acl.mdl.get_desc(description, self._id))
        self._input = self._dataset(acl.mdl.get_input_size_by_index(description, 0))
        self._output = self._dataset(acl.mdl.get_output_size_by_index(description, 0))
        acl.mdl.destroy_desc(description)

    @staticmethod
    def _dataset(size: int) -> tuple[int, int, int, int]:
        acl = _acl()
        address = _ok(acl.rt.malloc(size, HUGE_FIRST))
        dataset, buffer = acl.mdl.create_dataset(), acl.create_data_buffer(address, size)
        _ok(acl.mdl.add_dataset_buffer(dataset, buffer))
        return dataset, buffer, address, size

    def infer(self, data: bytes) -> bytes:
        acl = _acl()
        (inputs, _, source, size), (outputs, _, result, result_size) = self._input, self._output
        if len(data) != size:
            raise ValueError(f"the model takes {size} bytes")
        _ok(acl.rt.memcpy(source, size, np.frombuffer(data, np.uint8).ctypes.data, size, TO_DEVICE))
        _ok(acl.mdl.execute(self._id, inputs, outputs))
        answer = np.empty(result_size, np.uint8)
        _ok(acl.rt.memcpy(answer.ctypes.data, result_size, result, result_size, TO_HOST))
        return answer.tobytes()

    def close(self) -> None:
        acl = _acl()
        for dataset, buffer, address, _ in (self._input, self._output):
            acl.destroy_data_buffer(buffer)
            acl.mdl.destroy_dataset(dataset)
            acl.rt.free(address)
        acl.mdl.unload(self._id)


Model = Union[OnnxModel, OmModel]
BACKEND: type[Model] = OmModel if HAS_ACL else OnnxModel
