"""Your own GPT."""
