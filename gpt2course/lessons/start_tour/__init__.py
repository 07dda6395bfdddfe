"""Fifteen minutes with GPT-2."""
