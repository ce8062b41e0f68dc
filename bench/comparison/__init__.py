"""The program behind scripts/compare."""
