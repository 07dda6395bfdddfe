"""Attention without the matrix."""
