"""Describes the module _ffi to cffi, from the headers themselves, so that it cannot drift."""

import re
from pathlib import Path

from cffi import FFI


def declarations(header: str) -> str:
    """The header without the preprocessor's lines, which cffi cannot parse."""
    text = Path(header).read_text(encoding="utf-8")
    text = re.sub(r"^#ifdef __cplusplus\n.*?^#endif\n", "", text, flags=re.MULTILINE | re.DOTALL)
    return re.sub(r"^#(.*\\\n)*.*\n", "", text, flags=re.MULTILINE)


builder = FFI()
HEADERS = ["core/log_queue.h", "om_facts.h", "private.h", "acl_calls.h"]
builder.cdef(declarations("include/ge_prof.h"))
for header in HEADERS:
    builder.cdef(declarations(f"c_src/{header}"))
builder.cdef("void free(void *);")
builder.set_source(
    "ge_prof._in_process._ffi",
    '#include "acl_calls.h"\n#include "private.h"',
    include_dirs=["include", "c_src"],
)
