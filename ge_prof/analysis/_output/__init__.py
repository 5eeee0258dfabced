"""What the commands make of a profile: summaries, comparisons, traces and table files."""
