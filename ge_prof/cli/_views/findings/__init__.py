"""What to fix. Each finding says what, how much, and what to try. docs/advice.md has the rules."""
