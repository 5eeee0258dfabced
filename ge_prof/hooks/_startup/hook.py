"""Importing this hooks the process."""

import os

import ge_prof
from ge_prof import _process

if config := os.environ.get("GE_PROF_CONFIG"):
    _process.arm(config)
    ge_prof.instrument()
