"""A stand-in for the calls by which torch_npu starts."""

from torch_npu import npu  # noqa: F401
