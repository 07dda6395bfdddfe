"""The chain rule, by hand."""
