"""The NaN."""
