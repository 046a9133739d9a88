"""The two sides that scripts/variables compares. Neither shares code with the tools."""
