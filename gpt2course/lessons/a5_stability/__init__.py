"""Keeping training stable."""
