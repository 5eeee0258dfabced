"""Reads captures and journals, ours and CANN's, without CANN and without writing into them."""

from ge_prof.analysis._profile import Profile, read
from ge_prof.analysis._table import Table

__all__ = ["Profile", "Table", "read"]
