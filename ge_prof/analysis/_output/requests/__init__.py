"""The work that the monitors kept, and why it was slow."""
