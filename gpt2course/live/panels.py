"""ipywidgets controls over a function of the notebook, which calls the student's own code."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from IPython.core.getipython import get_ipython
from markupsafe import Markup

from gpt2course.answers.errors import Unanswered, Unreadable
from gpt2course.answers.extract import extract
from gpt2course.course import catalog
from gpt2course.course.catalog import Exercise
from gpt2course.templates import render

WIDGET = "application/vnd.jupyter.widget-view+json"


def _someone_is_there() -> bool:
    """A front end with a person at it offers to answer `input()`. A build of the site does not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


def _is_unanswered(exercise: Exercise) -> bool:
    shell = get_ipython()
    if shell is None or shell.history_manager is None:
        return False
    lesson = catalog.load().lesson_of(exercise.id)
    try:
        extract(exercise, lesson, list(shell.history_manager.input_hist_raw))
    except Unanswered:
        return True
    except Unreadable:  # an attempt, which may run all the same
        pass
    return False


def _shown(note: str, result: Any = "") -> str:
    figure = Markup(result._repr_html_()) if hasattr(result, "_repr_html_") else None
    return str(render(__file__, "view", note=note, figure=figure, text=str(result)))


class Panel:
    """Shows as widgets where someone can move them, and elsewhere as a still of its first state."""

    def __init__(
        self,
        show: Callable[..., Any],
        exercises: Sequence[Exercise],
        choices: Mapping[str, list[Any]],
        first: Mapping[str, Any],
    ) -> None:
        self._show, self._exercises, self._choices, self._first = show, exercises, choices, first

    def _view(self, values: Mapping[str, Any]) -> str:
        waiting = ", ".join(e.file or e.name for e in self._exercises if _is_unanswered(e))
        told = f"Not written yet: {waiting}. Write it, run its cell, then move a control."
        try:
            result = self._show(**values)
        except Exception as error:
            if _someone_is_there() or waiting:
                return _shown(told if waiting else f"{type(error).__name__}: {error}")
            raise  # a build must not publish an error as if it were the figure
        return _shown(f"{told} Until then, a stand-in draws this." if waiting else "", result)

    @cached_property
    def widget(self) -> Any:
        """A box of two children: a box of the controls, and the view."""
        import ipywidgets  # type: ignore[import-untyped]

        controls = {}
        for name, values in self._choices.items():
            controls[name] = ipywidgets.SelectionSlider(
                # By position, since ipywidgets takes a value of None to mean no choice.
                options=[(str(value), i) for i, value in enumerate(values)],
                value=values.index(self._first[name]),
                description=name,
                continuous_update=False,
                style={"description_width": "7.5em"},
                layout={"width": "24em", "max_width": "100%"},
            )
        view = ipywidgets.HTML(self._view(self._first))

        def redraw(change: Any) -> None:
            view.value = self._view({k: self._choices[k][c.value] for k, c in controls.items()})

        for control in controls.values():
            control.observe(redraw, "value")
        row = ipywidgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        return ipywidgets.VBox([row, view])

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        # Merely making a widget would have the site fetch ipywidgets' scripts from a CDN.
        moving = _someone_is_there()
        view = self.widget.children[1].value if moving else self._view(self._first)
        still = str(render(__file__, "still", view=Markup(view), note=repr(self)))
        bundle: dict[str, Any] = {"text/html": still, "text/plain": repr(self)}
        if moving:  # by Jupyter's protocol, since ipywidgets 7, as on Colab, has no method for it
            version = {"version_major": 2, "version_minor": 0}
            bundle[WIDGET] = version | {"model_id": self.widget.model_id}
        return bundle

    def __repr__(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self._first.items())
        return f"A still, at {settings}. In JupyterLab these are sliders, which run your own code."


def panel(show: Callable[..., Any], exercises: Sequence[str], /, **choices: Sequence[Any]) -> Panel:
    """A slider for each keyword, over its values. Each move calls `show`, and shows its result.

    A slider starts at that parameter's default in `show`, or else at its first value.
    `exercises` are the ids of those that `show` calls: the panel says if one is not written yet.
    """
    if isinstance(exercises, str):
        raise ValueError(f"exercises must be a list of ids, such as [{exercises!r}]")
    signature = inspect.signature(show)
    options = {name: list(values) for name, values in choices.items()}
    first = {}
    for name, values in options.items():
        if name not in signature.parameters:
            raise ValueError(f"{name} is not among the function's parameters, {signature}")
        if not values:
            raise ValueError(f"the slider {name} needs at least one value")
        default = signature.parameters[name].default
        first[name] = values[0] if default is inspect.Parameter.empty else default
        if first[name] not in values:
            raise ValueError(f"{name} starts at {default}, which is not among its values")
    return Panel(show, [catalog.load().exercise(id) for id in exercises], options, first)
