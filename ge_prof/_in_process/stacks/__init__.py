"""Finds where overdue work is, on the library's thread for that, which has the GIL meanwhile.

It looks only at code, lines and what awaits what. It reads no variable, imports nothing, takes no
lock, and runs none of the program's code.

Libraries are folded to the frames by which they were entered and left. Of several subtasks that
a request awaits, the one that lasts longest is shown; in a race, one that only sleeps or
watches the client comes last.

A thread's frames are never held. A suspended task's are, for some microseconds, so its
variables may outlive it by that long. While a stack is being taken, the garbage collector's
first threshold is raised, so that no finalizer of the program's runs on our thread.
"""
