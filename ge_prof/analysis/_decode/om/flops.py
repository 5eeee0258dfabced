"""An operator's floating-point operations, from the shapes that it had before it was compiled.

Only convolutions and matrix products are counted, at two for each multiplication.
"""

from __future__ import annotations

from math import prod
from typing import Any

from ge_prof.analysis._store.om.attributes import Attributes

# The input that is the filter, and the one at each of whose positions it is applied. That is the
# output, except in a transposed convolution.
CONVOLUTIONS: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(("Conv2D", "Conv2DCompress", "Conv3D", "DepthwiseConv2D"), (1, None)),
    **dict.fromkeys(("Deconvolution", "Conv2DTransposeD", "Conv3DTransposeD"), (1, 0)),
    **dict.fromkeys(("Conv2DBackpropInputD", "Conv3DBackpropInputD"), (0, 1)),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInput"), (1, 2)),
    **dict.fromkeys(("Conv2DTranspose", "Conv3DTranspose"), (2, 1)),
}
PRODUCTS = ("MatMul", "BatchMatMul", "QuantBatchMatmul")  # and their versions
TRANSPOSED = ("transpose_x1", "transpose_a", "adj_x1")

Tensor = dict[str, Any]


def _positions(tensor: Tensor) -> int | None:
    shape, layout = tensor["original_shape"], tensor["original_format"] or ""
    if len(layout) != len(shape) or "C" not in layout:
        return None
    return int(prod(size for axis, size in zip(layout, shape) if axis != "C"))


def flops(
    kind: str, inputs: list[Tensor], outputs: list[Tensor], attributes: Attributes
) -> int | None:
    shapes = [tensor["original_shape"] for tensor in inputs]
    if len(inputs) < 2 or not outputs:
        return None
    if any(size < 0 for tensor in inputs + outputs for size in tensor["original_shape"]):
        return None
    if kind in CONVOLUTIONS:
        weights, image = CONVOLUTIONS[kind]
        if max(weights, image or 0) >= len(inputs):
            return None
        positions = _positions(outputs[0] if image is None else inputs[image])
        return positions and int(2 * positions * prod(shapes[weights]))
    if kind == "FullyConnection":
        return int(2 * prod(shapes[0][: attributes.number("axis") or 1]) * prod(shapes[1]))
    if kind.startswith(PRODUCTS) and len(shapes[0]) >= 2:
        inner = shapes[0][-2 if any(map(attributes.number, TRANSPOSED)) else -1]
        return int(2 * inner * prod(outputs[0]["original_shape"]))
    return None
