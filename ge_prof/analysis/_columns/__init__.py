"""Tables of columns, and the joins and groups on them. Nothing here knows of captures."""
