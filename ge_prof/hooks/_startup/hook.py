"""Importing this hooks the process."""

import os

import ge_prof
from ge_prof._in_process import process

if config := os.environ.get("GE_PROF_CONFIG"):
    process.arm(config)
    ge_prof.instrument()
