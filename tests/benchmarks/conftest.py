import sys

from gpt2course import layout

sys.path.append(str(layout.ROOT / "benchmarks"))  # its scripts import each other by bare names
