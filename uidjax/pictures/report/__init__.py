"""One self-contained HTML page about a diagram, for a reader who has never seen it."""

import os
from collections.abc import Sequence

from uidjax import formats
from uidjax.errors import ModelError, listing, suggest
from uidjax.lowering import Evidence
from uidjax.model import Diagram
from uidjax.pictures.report.page import SECTIONS, page_of
from uidjax.pictures.report.study import SECTION_SECONDS, Study

__all__ = ["report"]


def report(
    diagram: Diagram,
    path: str | os.PathLike[str] | None = None,
    *,
    title: str = "Decision analysis",
    question: str | None = None,
    sections: Sequence[str] | None = None,
    evidence: Evidence = None,
    memory: str | None = None,
    max_seconds: float = SECTION_SECONDS,
) -> str:
    """The page's text, which is also saved if there is a `path`. It has no scripts and loads nothing.

    The `question` stands under the title, and `sections` names those to show, in order. The default is all that apply.
    A section that does not fit in `memory`, or is predicted to take more than `max_seconds`, is replaced by a sentence
    that says so. If that goes for solving itself, the page gives the interval and the strategy of `uidjax.bound`.

    >>> from uidjax.examples import oil_wildcatter
    >>> "<h1>Shall we drill?</h1>" in report(oil_wildcatter(), title="Shall we drill?")
    True
    """
    if not max_seconds > 0:
        raise ModelError(f"The time for a section must be a positive number of seconds, not {max_seconds!r}.")
    sections = [sections] if isinstance(sections, str) else sections
    for name in (name for name in sections or () if name not in SECTIONS):
        raise ModelError(
            f"A report has no section {name!r}. {suggest(name, SECTIONS, f'It has {listing(SECTIONS, 20)}.')}"
        )
    if path is not None:
        check_path(path)
    page = page_of(Study(diagram, dict(evidence or {}), memory, max_seconds), title, question, sections)
    if path is not None:
        formats.write_text(path, page)
    return page


def check_path(path: str | os.PathLike[str]) -> None:
    """Refuses before the long work, and before a slip can overwrite the model."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise ModelError(f"{path}: A report's name must end in .html.")
