"""Decision analysis networks and Elvira's constraints. The values are worked out by hand."""

import csv
import itertools

import numpy as np
import pytest

import uidjax
from tests.formats.helpers import edited, refusal


def dan(folder, variables, links, potentials):
    """Variables are "role name states...", links (tail, head, restriction, revealing), and tables child first."""

    def names(tag, words):
        return "".join(f'<{tag} name="{word}"/>' for word in words)

    def variable(role, name, *states):
        seen = "<AlwaysObserved/>" * (role == "seen")
        kind = "numeric" if role == "utility" else "finiteStates"
        states = f"<States>{names('State', states)}</States>"
        return (
            f'<Variable name="{name}" role="{role.replace("seen", "chance")}" type="{kind}">{seen}{states}</Variable>'
        )

    def link(tail, head, allowed="", reveals=""):
        table = f'<Potential type="Table" role="linkRestriction"><Values>{allowed}</Values></Potential>' * bool(allowed)
        revealing = f"<RevelationCondition>{names('State', reveals.split())}</RevelationCondition>"
        return f"<Link>{names('Variable', [tail, head])}{table}{revealing}</Link>"

    def table(axes, values, form="Table"):
        body = values if form != "Table" else f"<Values>{values}</Values>"
        return f'<Potential type="{form}"><Variables>{names("Variable", axes.split())}</Variables>{body}</Potential>'

    parts = {"Variables": [variable(*each.split()) for each in variables], "Links": [link(*each) for each in links]}
    parts["Potentials"] = [table(*each) for each in potentials]
    text = "".join(f"<{tag}>{''.join(own)}</{tag}>" for tag, own in parts.items())
    (path := folder / "model.pgmx").write_text(f'<ProbModelXML><ProbNet type="DAN">{text}</ProbNet></ProbModelXML>')
    return path


def meu(path):
    return uidjax.solve(uidjax.load(path)).meu


GUESS = ["chance Coin h t", "decision Guess h t", "utility Prize"]
ODDS = [("Coin", "0.5 0.5"), ("Prize Coin Guess", "10 0 0 10")]


def test_a_link_into_a_decision_carries_no_information(tmp_path):
    assert meu(dan(tmp_path, GUESS, [("Coin", "Guess")], ODDS)) == 5


def test_a_chance_node_reveals_only_once_it_is_known(tmp_path):
    links, tables = [("Door", "Coin", "", "open")], [*ODDS, ("Door", "0.5 0.5")]
    assert meu(dan(tmp_path, [*GUESS, "seen Door open shut"], links, tables)) == 7.5
    assert meu(dan(tmp_path, [*GUESS, "chance Door open shut"], links, tables)) == 5


@pytest.mark.parametrize("order", [1, -1])
def test_one_live_link_keeps_a_decision_whatever_their_order(tmp_path, order):
    variables = ["seen A off on", "seen B off on", "decision Sell low high", "utility Price"]
    # Off kills a link. While it lives, B's link forbids the high price.
    links = [("A", "Sell", "0 1 0 1"), ("B", "Sell", "0 1 0 0")][::order]
    path = dan(tmp_path, variables, links, [("A", "0.5 0.5"), ("B", "0.5 0.5"), ("Price Sell", "4 8")])
    assert meu(path) == 0.5 * 4 + 0.25 * 8 + 0.25 * 0
    assert "not applicable" not in str(uidjax.solve(uidjax.load(path)).strategy)


def test_absence_passes_to_children_and_makes_a_utility_zero(tmp_path):
    variables = ["decision Go no yes", "chance Trip bad good", "chance Mood bad good", "utility Joy"]
    tables = [("Trip Go", "0.5 0.5 0.5 0.5"), ("Mood Trip", "1 0 0 1"), ("Joy Mood", "-9 -1")]
    assert meu(dan(tmp_path, variables, [("Go", "Trip", "0 1 0 1")], tables)) == 0


@pytest.mark.parametrize(("model", "winner", "leak"), [("OR / MAX", max, [1, 0, 0]), ("AND / MIN", min, [0, 0, 1])])
@pytest.mark.parametrize("has_leak", [True, False])
def test_a_noisy_gate_is_the_winner_of_independent_draws(tmp_path, model, winner, leak, has_leak):
    rng = np.random.default_rng(0)
    draws = {
        "A": rng.dirichlet([1] * 3, 2),
        "B": rng.dirichlet([1] * 3, 2),
        "": rng.dirichlet([1] * 3) if has_leak else leak,
    }
    parts = [
        f'<Potential type="Table"><Variables><Variable name="X"/>{f"<Variable name={name!r}/>" * bool(name)}'
        f"</Variables><Values>{' '.join(map(str, np.ravel(rows)))}</Values></Potential>"
        for name, rows in list(draws.items())[: 2 + has_leak]
    ]
    gate = ("X B A", f"<Model>{model}</Model><Subpotentials>{''.join(parts)}</Subpotentials>", "ICIModel")
    table = uidjax.load(dan(tmp_path, ["decision A 0 1", "decision B 0 1", "chance X 0 1 2"], [], [gate]))["X"].table
    expected = np.zeros((2, 2, 3))
    for b, a, *drawn in itertools.product(range(2), range(2), *[range(3)] * 3):
        expected[b, a, winner(drawn)] += draws["A"][a][drawn[0]] * draws["B"][b][drawn[1]] * draws[""][drawn[2]]
    np.testing.assert_allclose(table, expected, atol=1e-15)


def test_another_gate_and_a_cycle_are_refused(tmp_path):
    gate = ("Coin", "<Model>Tuning</Model>", "ICIModel")
    assert "'Tuning'" in refusal(dan(tmp_path, GUESS, [], [gate, ODDS[1]]))
    assert "cycle" in refusal(dan(tmp_path, GUESS, [("Coin", "Guess"), ("Guess", "Coin")], ODDS))


@pytest.mark.parametrize(
    ("expression", "allowed"),
    [
        ("Heat in {on} -> Probe !in {no}", [[1, 0], [1, 1]]),
        ('Heat in {"on"}<->Probe in {yes}', [[1, 0], [0, 1]]),
        ("!(Heat in {on} & Probe in {yes, no})", [[0, 0], [1, 1]]),
        ("Heat in {on} | Heat in {off} & Probe in {no}", [[1, 1], [0, 1]]),
        ("Heat in {on} ^ Probe in {yes} -> Heat in {off}", [[1, 0], [1, 1]]),
    ],
)
def test_an_elvira_constraint_is_its_truth_table(tmp_path, expression, allowed):
    relation = f"relation Heat Probe {{ kind-of-relation=constraint; values=logical-expression({expression}); }}"
    diagram = uidjax.load(edited(tmp_path, "orchard.elv", "link Probe Reading;", relation))
    assert diagram["Constraint on Heat and Probe"].table.tolist() == allowed


def test_the_public_asymmetric_models_have_their_values(shared):
    for row in csv.DictReader((shared / "asymmetric" / "expected.csv").read_text("utf-8").splitlines()):
        if not row["meu"].startswith("error"):
            assert meu(shared / "asymmetric" / row["file"]) == pytest.approx(float(row["meu"]), rel=1e-6), row["file"]


@pytest.mark.parametrize("states", ["x", "x z"])
def test_a_second_revelation_link_takes_nothing_away(tmp_path, states):
    variables = ["chance H y n", "decision A x z", "decision B yes no", "decision Op yes no", "utility U", "utility CB"]
    links = [("A", "H", "", states), ("B", "H", "", "yes"), ("Op", "A"), ("H", "U"), ("Op", "U"), ("B", "CB")]
    diagram = dan(tmp_path, variables, links, [("H", ".3 .7"), ("U H Op", "80 60 10 100"), ("CB B", "-1 0")])
    assert uidjax.solve(uidjax.load(diagram)).meu == pytest.approx(0.3 * 80 + 0.7 * 100 - 1)
