import sys

from gpt2course import layout

with layout.reference_first():
    from gpt2course.cli import main

sys.exit(main())
