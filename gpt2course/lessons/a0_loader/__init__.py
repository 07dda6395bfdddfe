"""Shards and the loader."""
