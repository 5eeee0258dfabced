"""Builds the native parts: four plain C libraries, and the extension modules that link to one."""

import os
import re
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path
from typing import Any

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit(
        "ge_prof does not support free-threaded Python: its bindings rely on the GIL, as pyACL "
        "does. Install it for an ordinary build, whose version does not end in t."
    )

VERSION = re.findall(r'GE_PROF_VERSION "(.+)"', Path("include/ge_prof.h").read_text())[0]
COMPILE = [
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-fno-plt",
    "-fvisibility=hidden",
    "-pthread",
    "-Wall",
    "-Wextra",
]
HEADERS = sorted(
    glob("include/*.h") + glob("c_src/**/*.h", recursive=True) + glob("c_src/*/*/*.inc")
)


class Library(Extension):
    """A shared library that knows nothing of Python, installed in ge_prof/lib."""

    def __init__(self, name: str, *parts: str, without: str = "") -> None:
        places = [Path("c_src", part) for part in parts]
        sources = [x for place in places for x in (place, *place.rglob("*")) if x.suffix == ".c"]
        super().__init__(
            f"ge_prof.lib.{name}",
            sorted(str(path) for path in sources if path.name != without),
            include_dirs=["include", "c_src"],
            depends=HEADERS,
            libraries=["dl"],
            extra_compile_args=COMPILE,
            # A collector keeps our callback for good, so we must never be unloaded.
            extra_link_args=["-pthread", f"-Wl,-soname,{name}.so,-z,nodelete,-Bsymbolic-functions"],
        )


def write_package_files(lib: Path, include: str) -> None:
    """For pkg-config and CMake. `include` leads from `lib` to the headers."""
    for source in filter(Path.is_file, Path("c_src/package").rglob("*")):
        target = lib / source.relative_to("c_src/package")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(
            source.read_text().replace("@VERSION@", VERSION).replace("@INCLUDE@", include)
        )


def is_stale(target: Path) -> bool:
    """By the list of sources and headers that the compiler left beside it."""
    try:
        listed = target.with_suffix(".d").read_text().replace("\\\n", " ").split()[1:]
        return max(map(os.path.getmtime, [__file__, *listed])) > os.path.getmtime(target)
    except FileNotFoundError:
        return True


class BuildNative(build_ext):
    """Gives the libraries their plain names, and builds them before the modules that need them."""

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.rpartition(".")[2].startswith("libge_prof"):
            return str(Path(*fullname.split("."))) + ".so"
        return str(super().get_ext_filename(fullname))  # type: ignore[no-untyped-call]

    def _compile_stale(self, sources: list[str], output_dir: str, **options: Any) -> list[str]:
        """In place of the compiler's `compile`, which does every file, one at a time."""
        objects: list[str] = self.compiler.object_filenames(sources, output_dir=output_dir)
        options["extra_postargs"] = [*options["extra_postargs"], "-MMD"]

        def update(source: str, target: str) -> None:
            if self.force or is_stale(Path(target)):
                self._compile([source], output_dir, **options)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(update, sources, objects))
        return objects

    def build_extensions(self) -> None:
        self._compile, self.compiler.compile = self.compiler.compile, self._compile_stale
        library = Path(self.get_ext_fullpath("ge_prof.lib.libge_prof"))
        for extension in sorted(self.extensions, key=lambda e: not isinstance(e, Library)):
            if not isinstance(extension, Library):
                extension.depends += HEADERS
                extension.extra_link_args += [str(library), "-Wl,-rpath,$ORIGIN/../lib"]
            self.build_extension(extension)
        write_package_files(library.parent, "../include")

    def copy_extensions_to_source(self) -> None:
        write_package_files(Path("ge_prof/lib"), "../../include")
        super().copy_extensions_to_source()


class BuildWithHook(build_py):
    """Python runs a .pth file only from the top of site-packages."""

    def run(self) -> None:
        super().run()
        install: Any = self.get_finalized_command("install")
        top = install.install_lib if self.editable_mode else self.build_lib
        for name in ("ge_prof_run.pth", "_ge_prof_run.py"):
            self.copy_file(f"ge_prof/hooks/_startup/{name}", top)


setup(
    version=VERSION,
    packages=[*find_packages(include=["ge_prof*"]), "ge_prof.include", "ge_prof.schemas"],
    package_dir={"ge_prof.include": "include"},
    package_data={"": ["py.typed", "*.pyi", "*.h", "*.hpp", "*.json", "templates/*"]},
    ext_modules=[
        Library("libge_prof", "core", "recorder", "markers", "advice", "api", "posix"),
        Library("libge_prof_collector", "collector", "core/base", "posix"),
        Library(
            "libge_prof_direct",
            "direct",
            "collector",
            "core/cann.c",
            "core/base",
            "posix",
            without="embedded.c",
        ),
        Library("libge_prof_preload", "preload"),
        Extension(
            "ge_prof._in_process._fast",
            sorted(map(str, Path("c_src/python").glob("*.c"))),
            include_dirs=["include", "c_src"],
            define_macros=[("Py_LIMITED_API", "0x03090000")],
            extra_compile_args=COMPILE,
            py_limited_api=True,
        ),
    ],
    cffi_modules=["c_src/python/build_ffi.py:builder"],
    cmdclass={"build_ext": BuildNative, "build_py": BuildWithHook},
    options={"bdist_wheel": {"py_limited_api": "cp39"}},
)
