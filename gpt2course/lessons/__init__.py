"""A folder for each notebook: book/A1/03_attention.md has a1_attention/.

checks.py       inputs, expected values, known mistakes and points
probes.py       code that drives the student's library: the only file that the sandbox shows
mistakes.py     wrong answers and other right ones: left out of a class's package
survivors.toml  mutants that may pass, and why: left out too
figures.py      what the page draws
"""
