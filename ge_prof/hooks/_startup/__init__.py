"""`ge-prof run` puts this folder on PYTHONPATH, for the sake of its sitecustomize."""
