"""Finds and reads what is on disk: folders, slices, rings, journals and clocks."""
