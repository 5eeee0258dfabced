"""The ids of the requests that a capture has as ranges."""

from __future__ import annotations

import numpy as np

from ge_prof.analysis._columns.table import Array, Text
from ge_prof.analysis._decode.host import Host, info_layout
from ge_prof.analysis._decode.spans import MARGIN
from ge_prof.analysis._store import abi

LAYOUT = info_layout(abi.MsprofAdditionalInfo, abi.RequestInfo)
STREAMS = r"(un)?aging\.additional\.ge_prof_request"


class RequestIds:
    def __init__(self, host: Host) -> None:
        ranges, ids = [np.zeros(1, np.uint64)], [np.array([b""])]
        for piece in host.pieces(STREAMS, LAYOUT, MARGIN):
            records = piece.records()
            ranges.append(records["markId"].copy())
            ids.append(records["id"].astype(f"S{np.char.str_len(records['id']).max(initial=1)}"))
        order = np.argsort(every := np.concatenate(ranges))
        self._ranges, self._ids = every[order], np.concatenate(ids)[order]

    def of(self, markers: Array) -> Text:
        """For the ids of markers."""
        places = np.searchsorted(self._ranges, markers, "right") - 1
        used, codes = np.unique(places * (self._ranges[places] == markers), return_inverse=True)
        return Text.coded(codes, [x.decode(errors="replace") or None for x in self._ids[used]])
