"""How `ge-prof run` gets into a Python. There are two ways, since each can fail alone.

ge_prof_run.pth is installed in site-packages, where no change to PYTHONPATH can displace it. For a
Python that lacks ge_prof, this folder is put on PYTHONPATH, for the sake of its sitecustomize.
"""
