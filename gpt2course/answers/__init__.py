"""Finds a student's answers in a notebook, and assembles a gpt2lib/ that holds them."""
