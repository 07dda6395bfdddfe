"""The model that would not learn."""
