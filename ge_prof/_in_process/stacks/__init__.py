"""Finds where overdue work is, on the library's thread for that, which has the GIL meanwhile.

It looks only at code, lines and what awaits what. It reads no variable, imports nothing, takes no
lock, and runs none of the program's code.
"""
