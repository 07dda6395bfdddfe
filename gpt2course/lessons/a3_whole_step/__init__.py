"""The whole step."""
