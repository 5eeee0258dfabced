"""ACL for C programs, in the libraries that each release has it in, over that release's libprofapi.

Like the vendor's, they link with -Bsymbolic, so that their own calls do not meet a hook.
"""

import sysconfig
from pathlib import Path

from standins.build import compile_library, once, release_options

INCLUDE = Path(__file__).resolve().parent
RUNTIME, MODELS = (
    ["native/runtime.c", "native/errors.c", "native/device.c", "ascendcl.c"],
    ["native/models.c"],
)


def install(cann, release):
    """Returns the folder, which goes ahead of `cann`'s on the loader's path."""
    return once(cann.home / "native", lambda folder: _install(folder, cann, release))


def _install(folder, cann, release):
    folder.mkdir(exist_ok=True)

    def build(name, sources, *needed):
        options = [
            *release_options(release),
            "-Wl,-Bsymbolic,--no-as-needed",
            f"-Wl,-soname,{name}",
        ]
        return compile_library(folder / name, [*sources, *needed], *options)

    if release < "8.5":
        build("libascendcl.so", RUNTIME + MODELS, cann.library)
    else:
        runtime = build("libacl_rt.so", RUNTIME, cann.library)
        below = build("libruntime.so", [], runtime)  # in which the callbacks for faults are found
        build("libascendcl.so", [], runtime, below, build("libacl_mdl.so", MODELS, runtime))


def build_extension(folder):
    headers = f"-isystem{sysconfig.get_path('include')}"
    sources = ["native/pyacl.c", *sorted(folder.glob("lib*.so"))]
    return once(folder / "acl.abi3.so", lambda path: compile_library(path, sources, headers))
