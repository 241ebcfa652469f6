import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_of_a_page_run_and_print_what_it_shows(page, tmp_path, monkeypatch):
    import jax

    monkeypatch.chdir(tmp_path)
    names, runner, had_x64 = {}, doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), jax.config.jax_enable_x64
    try:
        for language, code in BLOCK.findall(page.read_text("utf-8")):
            if language == "python":
                exec(code, names)
            else:
                session = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
                assert runner.run(session, clear_globs=False).failed == 0
                names.update(session.globs)
    finally:
        jax.config.update("jax_enable_x64", had_x64)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
