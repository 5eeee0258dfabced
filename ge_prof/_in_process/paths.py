"""Where the C parts are installed."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def get_include() -> str:
    """The folder of ge_prof.h, ge_prof.hpp, ge_prof_dbg.h and msprof_abi.h."""
    installed = os.path.join(_PACKAGE, "include")
    in_checkout = os.path.join(os.path.dirname(_PACKAGE), "include")
    return installed if os.path.isdir(installed) else in_checkout


def library_path() -> str:
    """The path of libge_prof.so, the module that C programs link against."""
    return os.path.join(_PACKAGE, "lib", "libge_prof.so")


def collector_path() -> str:
    """The path of the embedded collector, which exports libprofapi's ABI."""
    return os.path.join(_PACKAGE, "lib", "libge_prof_collector.so")


def preload_path() -> str:
    """The path of the library that, in LD_PRELOAD, hooks a program's calls to ACL."""
    return os.path.join(_PACKAGE, "lib", "libge_prof_preload.so")
