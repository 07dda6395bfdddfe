"""Exercises that a reader answers and checks in the site's own pages.

In the browser     session.py runs the real check; missing.py and tape.py supply what Pyodide lacks
When building      survey.py finds the exercises that can run; bundle.py makes the files to load;
                   boxes.py is the Sphinx extension
scripts/           the editor, the worker and the reader's progress
"""
