"""Embeddings and layer norm."""
