"""Logs and checkpoints."""
