"""What the vendor's tools make of a capture: op_summary, kernel_details and their databases.

Each reader gives batches of rows in Arrow, with the columns of rows.py that its file has.
"""
