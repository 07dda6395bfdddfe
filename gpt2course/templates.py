"""All of the course's HTML comes from here: `x.py` has its template beside it, as `x.html.j2`.

Every value is escaped, unless it is a `Markup`, which is what `render` returns.
"""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda path: Path(path).read_text(encoding="utf-8")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = lambda value: f"{round(value, 2):g}"
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render(module_file: str, macro: str = "", /, **values: Any) -> Markup:
    """The template of the module whose `__file__` this is, or one macro of it."""
    template = _TEMPLATES.get_template(str(Path(module_file).with_suffix(".html.j2")))
    made = getattr(template.module, macro)(**values) if macro else template.render(values)
    return Markup(made).strip()
