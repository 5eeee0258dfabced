"""Small ONNX models with random weights, for machines that have no Ascend device.

python examples/toy_models.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_model(path: Path, width: int, layers: int) -> Path:
    """A stack of dense layers that maps "x" to "y", both of shape (batch, width)."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    value = "x"
    for layer in range(layers):
        matrix = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        weights.append(numpy_helper.from_array(matrix, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [value, f"w{layer}"], [f"m{layer}"]))
        value = "y" if layer == layers - 1 else f"r{layer}"
        nodes.append(helper.make_node("Relu", [f"m{layer}"], [value]))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["batch", width]) for n in "xy")
    graph = helper.make_graph(nodes, path.stem, [x], [y], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def write_models(folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    layers = {"classifier": 4, "detector": 48}
    return [write_model(folder / f"{name}.onnx", 256, count) for name, count in layers.items()]


if __name__ == "__main__":
    print(*write_models(Path(sys.argv[1] if len(sys.argv) > 1 else "models")), sep="\n")
