"""Reads captures and journals, ours and CANN's, without CANN and without writing into them."""

from ge_prof.analysis._columns.table import Table
from ge_prof.analysis._profile import Profile, read

__all__ = ["Profile", "Table", "read"]
