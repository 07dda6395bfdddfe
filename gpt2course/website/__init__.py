"""The book's Sphinx extensions, which _config.yml names."""
