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
builder.cdef(declarations("include/ge_prof.h"))
builder.cdef(declarations("c_src/module/private.h"))
builder.cdef(declarations("c_src/module/acl_calls.h"))
builder.cdef("void free(void *);")
builder.set_source(
    "ge_prof._in_process._ffi",
    '#include "module/acl_calls.h"\n#include "module/private.h"',
    include_dirs=["include", "c_src"],
)
