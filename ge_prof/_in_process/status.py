"""The status, as Python sees it."""

from ge_prof._in_process.native import flush_log, from_c, lib, path_from_c
from ge_prof._in_process.snapshots import Status


def status() -> Status:
    """What is being recorded, and if nothing, why."""
    raw = lib.ge_prof_status_get()
    if not raw:
        raise MemoryError
    try:
        return Status(
            recording=raw.recording,
            collector=from_c(raw.collector),
            owner=from_c(raw.owner),
            output=path_from_c(raw.output),
            journal=path_from_c(raw.journal),
            dropped=raw.dropped,
            failed_loads=raw.failed_loads,
            reason=from_c(raw.reason),
        )
    finally:
        lib.ge_prof_status_free(raw)
        flush_log()
