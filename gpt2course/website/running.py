"""Runs the pages that are due, two at a time, and leaves their outputs where myst-nb looks."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any

from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from myst_nb.core.read import create_nb_reader
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import SphinxError
from sphinx.util import logging

from gpt2course import pool
from gpt2course.authoring import page_outputs
from gpt2course.course import uses
from gpt2course.errors import CourseError

_log = logging.getLogger(__name__)


class PagesFailed(SphinxError):
    category = "Pages failed"


def _notebook(env: Any, page: str) -> Any:
    """The page as myst-nb reads it, or None if it has no cells."""
    path = Path(env.doc2path(page))
    text = path.read_text(encoding="utf-8-sig")
    reader = create_nb_reader(str(path), env.myst_config, env.mystnb_config, text)
    return reader.read(text) if reader else None


def _run(_: None, task: tuple[Any, ...]) -> float | CourseError:
    start = time.monotonic()
    try:
        page_outputs.run(*task)
    except CourseError as error:
        return error
    return time.monotonic() - start


def _run_all(app: Sphinx, notebooks: dict[str, Any], at_once: int) -> list[str]:
    """Returns the pages that failed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = max(1, (cores or 1) // at_once) if min(at_once, len(notebooks)) > 1 else None
    root, timeout, pages = Path(app.srcdir), app.config.nb_execution_timeout, list(notebooks)
    tasks = [(root, Path(app.env.doc2path(p)), notebooks[p], timeout, threads) for p in pages]
    failed = []
    for index, outcome in pool.each(_run, contextlib.nullcontext, tasks, at_once):
        if isinstance(outcome, float):
            _log.info("Ran %s in %.0f seconds", pages[index], outcome)
        else:
            _log.warning("%s: %s", pages[index], outcome)
            failed.append(pages[index])
    return failed


def _restored(app: Sphinx, page: str, notebook: Any) -> bool:
    return page_outputs.restore(Path(app.srcdir), Path(app.env.doc2path(page)), notebook)


def run_pages(app: Sphinx, env: Any, *_: set[str]) -> list[str]:
    """Returns those that it ran, for Sphinx to read again."""
    if app.config.nb_execution_mode != "cache":
        return []
    # The later pages take longer, so they go first and neither core waits long at the end.
    read = {page: _notebook(env, page) for page in sorted(env.found_docs, reverse=True)}
    due = {page: nb for page, nb in read.items() if nb and not _restored(app, page, nb)}
    alone = {page: due.pop(page) for page in app.config.course_run_alone if page in due}
    if failed := _run_all(app, due, at_once=2) + _run_all(app, alone, at_once=1):
        # Not a mere warning, which the next build would not repeat.
        raise PagesFailed(f"these pages do not run: {', '.join(sorted(failed))}")
    return [*due, *alone]


def hand_over_outputs(app: Sphinx, page: str, text: list[str]) -> None:
    env: Any = app.env
    if app.config.nb_execution_mode != "cache" or not (notebook := _notebook(env, page)):
        return
    if not _restored(app, page, notebook):
        raise PagesFailed(f"{page}, or a file that it uses, changed during the build: build again")
    path = Path(env.doc2path(page))
    env.note_dependency(str(page_outputs.saved(Path(app.srcdir), path)))
    get_cache(env.mystnb_config.execution_cache_path).cache_notebook_bundle(
        CacheBundleIn(notebook, str(path)), check_validity=False, overwrite=True
    )


def note_code(app: Sphinx, config: Config) -> None:
    """When the setting changes, Sphinx reads every page again, with the extensions as they are."""
    config.course_code = uses.digest_of_all()


def connect(app: Sphinx) -> None:
    app.add_config_value("course_run_alone", [], "")
    app.add_config_value("course_code", "", "env")
    app.connect("config-inited", note_code)
    app.connect("env-get-outdated", run_pages)
    app.connect("source-read", hand_over_outputs)
