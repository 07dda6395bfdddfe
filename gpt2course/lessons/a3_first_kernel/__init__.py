"""A first kernel."""
