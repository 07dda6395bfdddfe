from collections import Counter

import pytest

from gpt2course.own.cleaning import clean_lines


@pytest.mark.parametrize(
    ("raw", "clean", "counted"),
    [
        ("== History ==\n= = Early life = =\n## Notes\ntext", "text\n", {"headings": 3}),
        ("Title\n=====\nA line.\n---\nmore", "A line.\nmore\n", {"headings": 1, "rules": 1}),
        ("Rome[1] fell [2, 3].[citation needed][note 4][a][5–7]", "Rome fell.\n", {"citations": 6}),
        ("He [the king] left in [1815]. #1 a = b", "He [the king] left in [1815]. #1 a = b\n", {}),
        (
            " \x1b[31ma\x1b[0m \t b\xa0c \n\n \n\ufeffso\xadft e\u0301",
            "a b c\nsoft é\n",
            {"invisible characters": 4, "spaces and tabs": 5, "blank lines": 2},
        ),
    ],
)
def test_cleaning_removes_the_packaging_and_counts_it(raw, clean, counted):
    removed = Counter()
    assert "".join(clean_lines(raw.splitlines(keepends=True), removed)) == clean
    assert +removed == counted
