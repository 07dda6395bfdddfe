"""Runs the pages two at a time into jupyter-cache, where myst-nb then finds their outputs."""

import hashlib
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from myst_nb.core.read import create_nb_reader
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import SphinxError
from sphinx.util import logging

from gpt2course import layout
from gpt2course.course import catalog
from gpt2course.data import find_gpt2, real
from gpt2lib.files import write_file
from gpt2lib.paths import find

_PACKAGES = ("gpt2course", "gpt2lib", "ptxsim")
_log = logging.getLogger(__name__)


class PagesFailed(SphinxError):
    category = "Pages failed"


def code_digest(root: Path) -> str:
    """Identifies what a page's outputs depend on, other than its own cells."""
    has_data = find_gpt2() is not None, find(real.CORPUS.name) is not None
    digest = hashlib.sha256(repr((has_data, catalog.load().exercises)).encode())
    for path in sorted(path for name in _PACKAGES for path in (root / name).rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def choose_cache(app: Sphinx, config: Config) -> None:
    """A cache for this version of the code. When the setting changes, Sphinx rereads every page."""
    if config.nb_execution_mode != "cache":
        return
    cache = Path(app.outdir).parent / ".jupyter_cache" / code_digest(layout.ROOT)
    for outdated in set(cache.parent.glob("*/")) - {cache}:
        shutil.rmtree(outdated)
    config.nb_execution_cache_path = str(cache)


def _notebook(env: Any, page: str) -> Any:
    """The page as myst-nb reads it, or None if it has no cells."""
    path = Path(env.doc2path(page))
    text = path.read_text(encoding="utf-8-sig")
    reader = create_nb_reader(str(path), env.myst_config, env.mystnb_config, text)
    return reader.read(text) if reader else None


def _with_outputs(cache: Any, notebook: Any) -> Any:
    try:
        _, merged = cache.merge_match_into_notebook(notebook)
    except KeyError:
        return None
    # The cache matches by code alone, and would bring back a cell's old tags.
    same_tags = [c.metadata for c in merged.cells] == [c.metadata for c in notebook.cells]
    return merged if same_tags else None


def _run(notebook: Any, folder: Path, timeout: int, threads: int | None) -> float:
    # Two pools of threads that each spin on every core are slower than one after the other.
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS") if threads}
    where = {"metadata": {"path": folder}}
    client = NotebookClient(notebook, timeout=timeout, record_timing=False, resources=where)
    start = time.monotonic()
    client.execute(env=os.environ | limits)
    return time.monotonic() - start


def _run_all(app: Sphinx, cache: Any, notebooks: dict[str, Any], at_once: int) -> list[str]:
    """Run these pages and cache them. Returns those that failed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = max(1, (cores or 1) // at_once) if at_once > 1 else None
    paths = {page: Path(app.env.doc2path(page)) for page in notebooks}
    pool, timeout, failed = ThreadPoolExecutor(at_once), app.config.nb_execution_timeout, []
    try:
        runs = {
            pool.submit(_run, notebook, paths[page].parent, timeout, threads): page
            for page, notebook in notebooks.items()
        }
        for run in as_completed(runs):
            page = runs[run]
            try:
                seconds = run.result()
            except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
                _log.warning("%s does not run: %s", page, error)
                failed.append(page)
                continue
            _log.info("Executed notebook %s in %.0f seconds", page, seconds)
            facts = {"execution_seconds": seconds}
            bundle = CacheBundleIn(notebooks[page], str(paths[page]), data=facts)
            cache.cache_notebook_bundle(bundle, check_validity=False, overwrite=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return failed


def run_pages(app: Sphinx, env: Any, pages: list[str]) -> None:
    if app.config.nb_execution_mode != "cache":
        return
    cache = get_cache(app.config.nb_execution_cache_path)
    # The later pages take longer, so they go first and neither core waits long at the end.
    read = {page: _notebook(env, page) for page in sorted(pages, reverse=True)}
    due = {page: nb for page, nb in read.items() if nb and not _with_outputs(cache, nb)}
    alone = {page: due.pop(page) for page in app.config.course_run_alone if page in due}
    failed = _run_all(app, cache, due, at_once=2 if len(due) > 1 else 1)
    failed += _run_all(app, cache, alone, at_once=1)
    if failed:  # not a mere warning, which the next build would not repeat
        raise PagesFailed(f"these pages do not run: {', '.join(sorted(failed))}")


def save_outputs(app: Sphinx, doctree: nodes.document) -> None:
    """For `gpt2course publish`. myst-nb saves a page that it found in the cache without them."""
    env: Any = app.env
    if app.config.nb_execution_mode == "cache" and (notebook := _notebook(env, env.docname)):
        executed = _with_outputs(get_cache(app.config.nb_execution_cache_path), notebook)
        path = Path(env.mystnb_config.output_folder, f"{env.docname}.ipynb")
        write_file(path, nbformat.writes(executed or notebook).encode())


def connect(app: Sphinx) -> None:
    app.add_config_value("course_run_alone", [], "")
    app.connect("config-inited", choose_cache)
    app.connect("env-before-read-docs", run_pages)
    app.connect("doctree-read", save_outputs)
