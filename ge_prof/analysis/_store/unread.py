"""The files that are known and not read, and what that costs."""

from __future__ import annotations

import re

NO_PIPES = "so this chip's operators have no pipes"
# These cost nothing beside the older streams, which CANN writes too.
NEWER = {"task_track_v2": "task_track", "capture_stream_info_v2": "capture_stream_info"}
STREAMS = {
    "mc2_comm_info": "so collectives that the AI CPU expands are missing, and count as computing",
    "hwts.aiv_data": "so the vector cores' tasks are missing",
    "aicore.data": NO_PIPES,
    "aiVectorCore.data": NO_PIPES,
}
OLD = re.compile(r"(Framework|AclModule|[rR]untime\.(task_track|api|host)|hwts\.log\.data)\.")
OLD_LAYOUT = "records of CANN 6 or before, whose layout is not read; use that release's own msprof"
EXPORT = re.compile(r"(op_statistic|task_time|msprof_\d|trace_view).*\.(csv|json)")
ONLY_EXPORTS = (
    "it holds msprof's exports, but not op_summary, kernel_details or a database, which are the "
    "ones that are read"
)


def why_not_read(streams: list[str]) -> list[str]:
    """They name no folder, so that many captures give each once."""
    kinds = {stream.rpartition(".")[2] for stream in streams}
    reasons = [
        f"the stream {newer} is not read, and {older} is missing, so tasks lack their names"
        for newer, older in NEWER.items()
        if newer in kinds and older not in kinds
    ]
    for stream in streams:
        reasons += [
            f"the stream {name} is not read, {reason}"
            for name, reason in STREAMS.items()
            if f".{name}." in f".{stream}."
        ]
        if old := OLD.match(stream):
            reasons.append(f"the streams {old[1]}.* are {OLD_LAYOUT}")
    return reasons
