"""Operators' inputs and outputs as text, in the vendor's words."""

from __future__ import annotations

import threading
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array, factorize, group_rows
from ge_prof.analysis._decode.host import info_layout
from ge_prof.analysis._store import abi

MAX_TENSORS, WORDS = 5, 11  # a direction, a format, a type and eight dimensions
MAX_RECORDS = 64  # of one operator; the rest of its tensors are left out
TENSORS = info_layout(
    abi.MsprofAdditionalInfo,
    {"opName": ("<u8", 24), "count": ("<u4", 32), "tensors": (f"({MAX_TENSORS},{WORDS})<i4", 36)},
)
FORMATS = """NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0
    FRACTAL_DECONV_TRANSPOSE FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN
    FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0 BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS
    HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE HASHTABLE_LOOKUP_OUTPUT HASHTABLE_LOOKUP_HITS
    C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC
    FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN
    NYUV NYUV_A NCL"""
DATA_TYPES = """FLOAT FLOAT16 INT8 INT32 UINT8 5 INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL STRING
    DUAL_SUB_INT8 DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE
    STRING_REF DUAL DT_VARIANT DT_BF16 DT_UNDEFINED DT_INT4 DT_UINT1 DT_INT2 DT_UINT2
    DT_COMPLEX32"""
_FORMATS, _DATA_TYPES = (dict(enumerate(names.split())) for names in (FORMATS, DATA_TYPES))

Tensor = tuple[int, ...]


def format_name(number: int) -> str:
    name, variant = _FORMATS.get(number & 0xFF, str(number & 0xFF)), number >> 8 & 0xFFFF
    return f"{name}:{variant}" if variant and number > 0 else name


def data_type_name(number: int) -> str:
    return _DATA_TYPES.get(number, str(number))


def shape_text(dimensions: list[int]) -> str:
    while dimensions and dimensions[-1] == 0:
        dimensions.pop()
    return ",".join(map(str, dimensions))


class Signature(NamedTuple):
    """Each has its tensors' with semicolons between, or is None if there are none."""

    input_shapes: str | None = None
    input_types: str | None = None
    input_formats: str | None = None
    output_shapes: str | None = None
    output_types: str | None = None
    output_formats: str | None = None

    @classmethod
    def of(cls, tensors: list[Tensor]) -> Signature:
        texts: list[str | None] = []
        for direction in (0, 1):
            own = [
                (shape_text(list(x[3:])), data_type_name(x[2]), format_name(x[1]))
                for x in tensors
                if x[0] == direction
            ]
            texts += map(";".join, zip(*own)) if own else [None] * 3
        return cls(*texts)


class Signatures:
    """Numbers them, so that a task needs only an integer. 0 is that of no tensors."""

    def __init__(self) -> None:
        self.all = [Signature()]
        self._numbers = {Signature(): 0}
        self._lock = threading.Lock()

    def number(self, tensors: list[Tensor]) -> int:
        return self.number_of(Signature.of(tensors))

    def number_of(self, signature: Signature) -> int:
        with self._lock:
            if signature not in self._numbers:
                self._numbers[signature] = len(self.all)
                self.all.append(signature)
            return self._numbers[signature]

    def of_owners(self, records: Array, owners: Array, count: int) -> Array:
        """For each of `count` owners, the number of the tensors in its records, in their order."""
        rows = np.flatnonzero(owners >= 0)
        rows = rows[np.argsort(owners[rows], kind="stable")]
        if not len(rows):
            return np.zeros(count, np.int64)
        owners, counts = owners[rows], np.minimum(records["count"][rows], MAX_TENSORS)
        words = records["tensors"][rows] * (np.arange(MAX_TENSORS) < counts[:, None])[:, :, None]
        flat = words.reshape(len(rows), -1)
        varying = np.flatnonzero((flat != flat[0]).any(axis=0))
        contents, examples = group_rows([counts, *flat[:, varying].T])
        tensors = [list(map(tuple, words[row, : counts[row]].tolist())) for row in examples]
        # Each round adds every owner's next record, and names the distinct lists so far.
        places = np.arange(len(rows)) - np.searchsorted(owners, owners)
        lists: list[list[Tensor]] = [[]]
        chosen = np.zeros(count, np.int64)
        for place in range(min(int(places.max()) + 1, MAX_RECORDS)):
            now = np.flatnonzero(places == place)
            pairs, codes = factorize(chosen[owners[now]] * len(tensors) + contents[now])
            chosen[owners[now]] = len(lists) + codes
            lists += [
                lists[pair // len(tensors)] + tensors[pair % len(tensors)]
                for pair in pairs.tolist()
            ]
        used, codes = factorize(chosen)
        numbers: Array = np.array([self.number(lists[n]) for n in used.tolist()], np.int64)[codes]
        return numbers
