import pytest
from click.testing import CliRunner
from lxml import html

import uidjax
from tests.pictures.helpers import AWKWARD, SHOWN, awkward_diagram
from uidjax import Diagram, ModelError, chance, decision, utility
from uidjax.cli import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

OIL = uidjax.example("oil-wildcatter")
# The first solve of a process is slow, and must not decide which sections fit.
AMPLE = 3600


def words(page, section):
    return " ".join(page.get_element_by_id(section).text_content().split())


def page_of(diagram, **options):
    return html.fromstring(uidjax.report(diagram, **{"max_seconds": AMPLE, **options}))


@pytest.fixture(scope="module")
def oil():
    return page_of(OIL)


@pytest.mark.parametrize(
    ("section", "phrases"),
    [
        ("recommendation", ["22.5 is the expected utility", "Begin with Test = yes.", "-80 to 190", "add 32.5"]),
        ("model", ["Seismic", "cost 10"]),
        ("strategy", ["closed or open", "Drill = no"]),
        ("options", ["Test = no", "22.5"]),
        ("information", ["Oil", "32.5"]),
        ("sensitivity", ["P(Oil=dry)", "Cost of Test=yes", "stays best"]),
        ("risk", ["exact", "mean: 22.5"]),
        ("tables", ["Oil probability", "cost of each option", "-70"]),
    ],
)
def test_each_section_has_the_textbooks_figures(oil, section, phrases):
    assert [phrase for phrase in phrases if phrase not in words(oil, section)] == []
    assert "left out" not in words(oil, section)


def test_a_tables_rows_carry_their_states(oil):
    rows = [[cell.text for cell in row] for row in oil.xpath("//table[caption/strong='Seismic']//tr")]

    assert rows[0] == ["Oil", "Test", "closed", "open", "diffuse", "not done"]
    assert rows[3] == ["wet", "yes", "0.3", "0.4", "0.3", "0"]


def test_the_page_refers_only_to_its_own_unique_ids(oil):
    ids = oil.xpath("//@id")
    references = oil.xpath("//@*[name()='href' or name()='xlink:href' or name()='src' or name()='clip-path']")

    assert len(ids) == len(set(ids))
    assert references
    assert {each.removeprefix("url(").removesuffix(")") for each in references} <= {f"#{each}" for each in ids}
    assert not oil.xpath("//script | //link")


def test_awkward_names_and_titles_stay_text():
    text = uidjax.report(awkward_diagram(), title="</title><script>", max_seconds=AMPLE)
    page = html.fromstring(text.encode())

    assert not page.xpath("//i | //script")
    assert page.findtext(".//h1") == "</title><script>"
    assert [name for name in SHOWN if name not in words(page, "tables")] == []
    assert AWKWARD[4][:5] not in text


def test_the_first_move_is_given_for_each_thing_seen_first():
    text = words(page_of(uidjax.example("used-car")), "recommendation")

    assert "If Look is fine (58% likely), begin with TestA = yes." in text
    assert "If Look is worn (42% likely), begin with TestB = yes." in text


def test_a_history_is_named_and_moves_the_recommendation_on():
    page = page_of(OIL, evidence={"Test": "yes", "Seismic": "diffuse"})

    assert "Test = yes, Seismic = diffuse" in page.find(".//header").text_content()
    assert "-10 is the expected utility of the best strategy. Begin with Drill = no." in words(page, "recommendation")


@pytest.mark.parametrize(
    ("nodes", "phrase"),
    [
        ([], "There is no decision to make."),
        ([chance("C", ["a", "b"], [0.5, 0.5]), utility("U", [1, 3], parents=["C"])], "2 is the expected utility"),
        ([decision("D", ["a", "b"])], "D = a or, just as well, D = b."),
    ],
)
def test_a_degenerate_diagram_gets_a_report(nodes, phrase):
    assert phrase in words(page_of(Diagram(nodes)), "recommendation")


def test_what_is_too_large_to_show_is_left_out_with_a_sentence(engine_is_auto):
    states = [str(number) for number in range(450)]
    page = page_of(Diagram([decision("D", states), utility("U", range(450), parents=["D"])]), max_seconds=0.05)

    assert "The table of U is left out, because it has 450 numbers." in words(page, "tables")
    assert "The comparison of options is left out" in words(page, "options")
    assert "D = 449" in words(page, "strategy")


def test_a_model_that_is_too_large_to_solve_gets_an_interval():
    page = page_of(uidjax.example("pigs-legs-14"), max_seconds=1)
    lower, upper = map(float, page.find_class("figure")[0].text.split(" to "))

    # No price is below 550 or above 1,000, and doing nothing is free.
    assert 550 <= upper <= 1000
    assert lower < upper
    assert "too large to solve exactly" in words(page, "recommendation")
    assert all("left out" in words(page, section) for section in ("options", "information", "sensitivity", "risk"))


def test_a_report_never_takes_the_place_of_another_kind_of_file(tmp_path):
    (tmp_path / "model.json").write_text("mine")
    with pytest.raises(ModelError, match=r"must end in \.html"):
        uidjax.report(OIL, tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text() == "mine"


def test_the_command_names_the_page_after_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["report", "used-car", "--order", "TestA,TestB"])
    page = html.parse("used-car-report.html").getroot()

    assert result.stdout == "Wrote used-car-report.html\n"
    assert page.findtext(".//h1") == "Decision analysis: used-car"
    assert "209.7 is the expected utility" in words(page, "recommendation")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [(["--time", "0"], "positive number"), (["-o", "a.pdf"], ".html"), (["--evidence", "Lok=worn"], "'Look'")],
)
def test_the_command_refuses_bad_options(tmp_path, monkeypatch, options, phrase):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["report", "used-car", *options])

    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert phrase in result.stderr
