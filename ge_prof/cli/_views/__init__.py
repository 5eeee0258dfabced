"""How figures are shown, in a terminal or on a page."""
