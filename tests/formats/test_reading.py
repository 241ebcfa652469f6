"""What each format's features mean."""

import itertools
import json

import numpy as np
import pytest

from tests import reference
from tests.formats.helpers import ORCHARD_MEU, ORCHARDS, SAMPLES, assert_same, edited, refusal
from uidjax.formats import read
from uidjax.model.weighing import plain_numbers


@pytest.mark.parametrize("name", ORCHARDS)
def test_every_format_gives_the_same_model(name):
    assert_same(read(SAMPLES / name), read(SAMPLES / "orchard.json"))


@pytest.mark.parametrize("name", ["orchard.json", "orchard.uai", "orchard-dan.pgmx"])
def test_the_orchard_has_the_value_worked_out_by_hand(name):
    assert reference.meu(read(SAMPLES / name)) == pytest.approx(ORCHARD_MEU)


def test_uai_decisions_get_the_previous_decision_and_the_block_before_them():
    diagram = read(SAMPLES / "orchard.uai")
    assert [node.name for node in diagram] == ["C0", "D1", "C2", "D3", "U0", "U1"]
    assert (diagram["D1"].parents, diagram["D3"].parents) == ((), ("D1", "C2"))


def test_uai_decisions_of_one_block_are_chained(tmp_path):
    diagram = read(edited(tmp_path, "orchard.pvo", "4;\n0;\n3;\n2;\n1;", "3; 2; 3 1; 0;"))
    assert (diagram["D3"].parents, diagram["D1"].parents) == (("C0",), ("D3",))


def test_noisy_max_matches_enumerating_the_draws():
    by_load = [[0, 0, 1], [0.1, 0.2, 0.7], [0.4, 0.3, 0.3]]
    by_grit = [[0.3, 0.5, 0.2], [0, 0, 1]]
    leak = [0.01, 0.04, 0.95]
    expected = np.zeros((3, 2, 3))
    for load, grit, first, second, third in itertools.product(*map(range, (3, 2, 3, 3, 3))):
        expected[load, grit, min(first, second, third)] += by_load[load][first] * by_grit[grit][second] * leak[third]
    np.testing.assert_allclose(read(SAMPLES / "pump.xdsl")["Wear"].table, expected)


def test_a_deterministic_node_lists_results_with_the_last_parent_fastest():
    assert read(SAMPLES / "pump.xdsl")["Alarm"].table[..., 0].tolist() == [[1, 1], [1, 0], [0, 0]]


def test_a_utility_that_feeds_two_sums_counts_in_both(tmp_path):
    extra = '<mau id="Again"><parents>Total Fee</parents><weights>2 1</weights></mau></nodes>'
    diagram = read(edited(tmp_path, "orchard.xdsl", "</nodes>", extra))
    assert (diagram["Fee"].table.tolist(), diagram["Crop"].table[0, 0]) == ([-4.5, 0], 160)


def test_a_product_over_a_sum_becomes_one_table(tmp_path):
    product = "node Both { kind-of-node = super-value; } relation Both Total Fee { values = function Product(); }"
    diagram = read(edited(tmp_path, "orchard.elv", "link Probe Reading;", product))
    (both,) = (node for node in diagram if node.kind == "utility")
    crop, fee = np.array([[80, 100], [60, -50]])[..., None], np.array([-3, 0])
    assert both.parents == ("Frost", "Heat", "Probe")
    assert both.table.tolist() == ((crop + fee) * fee).tolist()


def test_in_an_elvira_uid_only_the_marked_nodes_are_hidden(tmp_path):
    diagram = read(edited(tmp_path, "orchard.elv", "id-with-svnodes", "uid", "link Reading Heat;", ""))
    assert (diagram["Frost"].kind, diagram["Reading"].kind) == ("chance", "observable")
    assert reference.meu(diagram) == pytest.approx(ORCHARD_MEU)


def test_a_link_that_no_table_mentions_still_delays_its_head(tmp_path):
    frost = read(edited(tmp_path, "orchard.elv", "link Probe Reading;", "link Probe Frost;"))["Frost"]
    assert frost.parents == ("Probe",)
    np.testing.assert_allclose(frost.table, [[0.7, 0.3], [0.7, 0.3]])


def test_a_result_that_may_not_exist_gets_one_more_state():
    reading = read(SAMPLES / "orchard-dan.pgmx")["Reading"]
    assert (reading.kind, reading.states) == ("observable", ("warm", "cold", "not performed"))
    assert reading.table.tolist() == read(SAMPLES / "orchard.json")["Reading"].table.tolist()


@pytest.mark.parametrize(("name", "kind"), [("orchard-dan.pgmx", "observable"), ("orchard.pgmx", "chance")])
def test_always_observed_counts_only_in_a_dan(tmp_path, name, kind):
    states = '<State name="mild"/><State name="hard"/></States>'
    assert read(edited(tmp_path, name, states, states + "<AlwaysObserved/>"))["Frost"].kind == kind


def test_a_uniform_potential_has_equal_probabilities(tmp_path):
    table = '<Potential type="Table"><Variables><Variable name="Frost"/>'
    path = edited(tmp_path, "orchard.pgmx", table, table.replace("Table", "Uniform"))
    assert read(path)["Frost"].table.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("notation", "states"),
    [
        ("[3]", ("0", "1", "2")),
        ("[2,4]", ("2", "3", "4")),
        ("[1.5,2.5,4]", ("[1.5;2.5[", "[2.5;4]")),
        ("[0:1:2]", ("[0;0.5[", "[0.5;1]")),
        ("{0:1:3}", ("0", "0.5", "1")),
        ("{a[1]|b}", ("a[1]", "b")),
    ],
)
def test_jgum_notations_for_states(tmp_path, notation, states):
    path = tmp_path / "model.jgum"
    path.write_text(json.dumps({"type": "ID", "decision": [f"A{notation}"], "parents": {}}))
    assert read(path)["A"].states == states


def test_hugin_states_without_labels_take_their_values(tmp_path):
    path = edited(tmp_path, "orchard.net", '("on" "off");', '("" ""); state_values = (20 0);')
    assert read(path)["Heat"].states == ("20", "0")


def test_a_hugin_policy_that_favours_nothing_is_skipped(tmp_path):
    path = edited(tmp_path, "orchard.net", "Reading) {}", "Reading) { data = ((1 1) (1 1) (1 1)); }")
    assert_same(read(path), read(SAMPLES / "orchard.json"))


def noisy_alarm(folder, parameters):
    (folder / "alarm.xdsl").write_text(
        '<smile><nodes><decision id="Fire"><state id="lit"/><state id="out"/></decision><noisymax id="Alarm">'
        '<state id="loud"/><state id="soft"/><state id="off"/><parents>Fire</parents><strengths>1 0</strengths>'
        f"<parameters>{parameters}</parameters></noisymax></nodes></smile>"
    )
    return folder / "alarm.xdsl"


@pytest.mark.parametrize("thirds", ["0.333 0.333 0.333", "33 33 33"])
def test_rounded_noisy_max_rows_are_renormalised_before_they_are_combined(tmp_path, thirds):
    table = read(noisy_alarm(tmp_path, f"{thirds} 0 0 1 {thirds}"))["Alarm"].table
    np.testing.assert_allclose(table, [[1 / 3] * 3, [5 / 9, 3 / 9, 1 / 9]])


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ("0.333 0.333 0.324 0 0 1 0 0 1", "0.99 in the row for Fire = out"),
        ("0.5 0.5 0 0 0 1 0.1 0.1 0.7", "0.9 in its leak"),
        ("1 1 0 0 1 1 0 0 0.5", "sum to 2"),  # The slips cancel in the product.
        ("0.6 0.5 -0.1 0 0 1 0 0 1", "negative"),
    ],
)
def test_a_slip_in_a_noisy_max_row_is_refused(tmp_path, parameters, words):
    assert words in refusal(noisy_alarm(tmp_path, parameters))


def test_rounded_rows_beside_a_restriction_or_a_complement_are_renormalised(tmp_path):
    reading = read(edited(tmp_path, "orchard-dan.pgmx", "0.9 0.1 ", "0.33 0.66 "))["Reading"]
    np.testing.assert_allclose(reading.table[0, 0], [1 / 3, 2 / 3, 0])
    reading = read(edited(tmp_path, "orchard.elv", "0.9 0 0.2 0  0.1 0 0.8 0  0", "0.34 0 0.2 0  0.67 0 0.8 0  #"))
    np.testing.assert_allclose(reading["Reading"].table[0, 0], [34 / 101, 67 / 101, 0])


@pytest.mark.parametrize(
    "edits",
    [
        ("default node", "every node (finite-states)"),
        ("(yes, no);", "(yes, no); default node(continuous) states = (a b);"),
        (
            "node Reading {",
            "default node states = (warm cold none); node Reading {",
            "states = (warm, cold, none);",
            "",
        ),
        (
            "(continuous) { kind-of-node = utility;",
            "(continuous) {",
            "node Frost",
            "every node(continuous) kind-of-node = utility; node Frost",
        ),
        (
            "(continuous) { kind-of-node = utility;",
            " {",
            "node Crop",
            "default node type-of-variable = continuous; default node kind-of-node = utility; node Crop",
        ),
        ("values = table (-3, 0);", "", "relation Frost", "default relation values = table (-3, 0); relation Frost"),
    ],
)
def test_elvira_defaults_hold_for_later_declarations_of_their_type(tmp_path, edits):
    assert_same(read(edited(tmp_path, "orchard.elv", *edits)), read(SAMPLES / "orchard.json"))


def test_a_default_can_hide_a_node_that_has_no_comment_of_its_own(tmp_path):
    edits = ("id-with-svnodes", "uid", "link Reading Heat;", "", "node Frost", 'default node comment = "h"; node Frost')
    diagram = read(edited(tmp_path, "orchard.elv", *edits, '"hard"); comment = "h";', '"hard"); comment = "";'))
    assert (diagram["Frost"].kind, diagram["Reading"].kind) == ("observable", "chance")


def test_an_elvira_node_without_any_states_is_absent_or_present(tmp_path):
    diagram = read(edited(tmp_path, "orchard.elv", "default node states = (yes, no);", ""))
    assert diagram["Probe"].states == ("absent", "present")


@pytest.mark.parametrize("keys", ["[warm mild yes] = 0.9 [cold mild yes] = 0.1", "[0 0 0] = 90 [1 0 0] = 10"])
def test_a_keyed_probability_may_be_left_out_where_nothing_remains_for_it(tmp_path, keys):
    rest = "[warm hard yes] = 0.2 [cold hard yes] = 0.8 [none mild no] = 1 [none hard no] = 1"
    path = edited(tmp_path, "orchard.elv", "0.9 0 0.2 0  0.1 0 0.8 0  0 1 0 1", f"{keys} {rest}")
    assert_same(read(path), read(SAMPLES / "orchard.json"))


def with_criteria(folder, criteria, *edits):
    """The orchard, in which Crop names no criterion, Fee is a Cost with the scale -1, and Gain has the scale 1."""
    declared = "".join(f'<Criterion name="{name}"/>' for name in criteria)
    start = '<ProbNet type="InfluenceDiagram">'
    return edited(folder, "orchard.pgmx", start, f"{start}<DecisionCriteria>{declared}</DecisionCriteria>", *edits)


def total(form):
    """Edits that combine Crop and Fee in a node that names no criterion."""
    parts = '<UtilityVariable name="Total"/><Variables><Variable name="Crop"/><Variable name="Fee"/></Variables>'
    return (
        *("</Variables>\n<Links>", '<Variable name="Total" role="utility"/></Variables><Links>'),
        *("</Potentials>", f'<Potential type="{form}">{parts}</Potential></Potentials>'),
    )


@pytest.mark.parametrize(
    ("criteria", "edits", "crop"),
    [(["Cost", "Gain"], (), -80), (["Gain", "Cost"], (), 80), (["Cost"], total("Sum"), -80)],
)
def test_a_pgmx_utility_without_a_criterion_has_the_first(tmp_path, criteria, edits, crop):
    diagram = plain_numbers(read(with_criteria(tmp_path, criteria, *edits)))
    assert (diagram["Crop"].table[0, 0], diagram["Fee"].table[0]) == (crop, -3)


def test_a_sum_cannot_mix_the_scale_of_the_first_criterion_with_another(tmp_path):
    edits = (*total("Sum"), '"Total" role="utility"/>', '"Total" role="utility"><Criterion name="Cost"/></Variable>')
    assert "'Crop', whose criterion has another scale" in refusal(with_criteria(tmp_path, ["Gain", "Cost"], *edits))


def test_a_product_is_read_only_under_the_scale_1(tmp_path):
    assert "'Total' has a criterion with the scale -1" in refusal(with_criteria(tmp_path, ["Cost"], *total("Product")))
    diagram = read(with_criteria(tmp_path, ["Cost"], *total("Product"), 'Value="-1"', 'Value="1"'))
    assert diagram["Total"].table[0, 0, 0] == 240


def test_pgmx_uncertain_values_become_parameters(shared):
    diagram = read(shared / "economics/two-therapies.pgmx")
    assert sum(bool(own.distribution) for own in diagram.parameters.values()) == 6
    assert reference.meu(plain_numbers(diagram)) == pytest.approx(269569.4)


@pytest.mark.parametrize(
    ("values", "distribution"),
    [
        ([("Beta", "7 3"), ("Complement", "1")], "beta(7.0, 3.0)"),
        ([("Triangular", "0.5 0.8 0.7"), ("Complement", "1")], "triangular(0.5, 0.7, 0.8)"),
        ([("Erlang", "7 10"), ("Complement", "1")], "gamma(7.0, 0.1)"),
        ([("Dirichlet", "7"), ("Dirichlet", "3")], "dirichlet(7.0, 3.0)"),
    ],
)
def test_an_uncertain_value_takes_its_row_along(tmp_path, values, distribution):
    uncertain = "".join(f'<Value distribution="{kind}">{numbers}</Value>' for kind, numbers in values)
    old = "<Values>0.7 0.3</Values>"
    diagram = read(edited(tmp_path, "orchard.pgmx", old, f"{old}<UncertainValues>{uncertain}</UncertainValues>"))
    ((name, own),) = diagram.parameters.items()
    assert own.distribution == distribution
    moved = diagram.with_parameters({name: [0.6, 0.4] if own.length else 0.6})
    assert moved["Frost"].table.tolist() == pytest.approx([0.6, 0.4])


def test_an_elvira_range_becomes_a_parameter():
    diagram = read(SAMPLES / "orchard.elv")
    assert {name: own.range for name, own in diagram.parameters.items()} == {"mild [#1]": (0.5, 0.9)}
    assert diagram.with_parameters({"mild [#1]": 0.5})["Frost"].table.tolist() == [0.5, 0.5]
