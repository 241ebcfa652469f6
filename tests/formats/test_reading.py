"""What each format's features mean."""

import itertools
import json

import numpy as np
import pytest

from tests import reference
from tests.formats.helpers import ORCHARD_MEU, ORCHARDS, SAMPLES, assert_same, edited
from uidjax.formats import read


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
