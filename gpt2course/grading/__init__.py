"""Grading saved notebooks, for `./grade` and nbgrader; a class's exports and reports."""
