import re

from gpt2course import layout
from gpt2course.course import catalog

PAGE = (layout.ROOT / "book/start/01_tour.md").read_text(encoding="utf-8")


def test_the_course_begins_with_the_tour():
    assert next(iter(catalog.load().lessons)) == "start/01_tour"


def test_a_pass_shows_what_the_answer_makes_gpt2_write(verdict_on):
    before, after = (note.partition(" sea is ")[2] for note in verdict_on("start.forbid").notes)
    assert "e" in before and "e" not in after and len(after.split()) > 10
    before, after = verdict_on("start.discourage").notes
    assert before.count("The best thing") == 2 and after.count("The best thing") == 1


def test_the_wrong_answer_on_the_page_gets_the_verdict_that_the_page_quotes(verdict_on):
    wrong = re.search(r"```python\n(.*?)\n```", PAGE, re.S)[1]
    right = catalog.load().exercise("start.discourage").solution.split('"""\n')[1]
    quoted = " ".join(re.findall(r"^> (.*)", PAGE, re.M))
    assert quoted == f"Likely mistake: {verdict_on('start.discourage', right, wrong).mistake}"
