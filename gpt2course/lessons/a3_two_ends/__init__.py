"""The two ends."""
