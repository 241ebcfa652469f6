import dataclasses

import numpy as np
import pytest

from tests.diagrams import random_diagram
from uidjax.errors import ModelError
from uidjax.model import Diagram, Node, chance, decision, observable, utility
from uidjax.model.partial_order import partial_order_of

YES_NO = ["yes", "no"]
RAIN = chance("Rain", YES_NO, [0.3, 0.7])
GO = decision("Go", YES_NO)
JOY = utility("Joy", [[-5, 0], [10, 0]], parents=["Rain", "Go"])
PICNIC = Diagram([JOY, RAIN, GO])
NOISY = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: chance("", YES_NO, [1, 0]), "name must be text"),
        (lambda: Node("Go", "decison", YES_NO), "'Go'.*Did you mean 'decision'"),
        (lambda: decision("Go", "yes"), "'Go' needs a list of names as its states"),
        (lambda: decision("Go", []), "'Go' has no states"),
        (lambda: decision("Go", [True, False]), "'Go' has the state True.*quotes"),
        (lambda: decision("Go", ["yes", "yes"]), "'Go' lists the state 'yes' twice"),
        (lambda: decision("Go", YES_NO, parents=["Rain", "Rain"]), "'Go' lists the parent 'Rain' twice"),
        (lambda: Node("Joy", "utility", YES_NO), "Utility 'Joy' has states"),
        (lambda: Diagram(["Rain"]), "made of nodes"),
        (lambda: Diagram([RAIN, RAIN]), "Two nodes are named 'Rain'"),
        (lambda: PICNIC.with_changes("Joy", parents=["Rian", "Go"]), "'Joy' has parent 'Rian'.*Did you mean 'Rain'"),
        (lambda: PICNIC.with_nodes(decision("Stay", YES_NO, parents=["Joy"])), "'Stay' has the utility 'Joy'"),
        (lambda: PICNIC.with_changes("Go", parents=["Go"]), "'Go' -> 'Go' form a cycle"),
        (lambda: PICNIC.with_changes("Joy", table=None), r"'Joy' has no table.*\(2, 2\)"),
        (lambda: PICNIC.with_tables({"Joy": [1, 2, 3]}), r"'Joy'.*\(2, 2\), with axes in the order Rain, Go"),
        (lambda: PICNIC.with_tables({"Joy": [[1, 2], [3]]}), "'Joy'.*rows differ"),
        (lambda: PICNIC.with_tables({"Joy": [1, 2, 3, np.nan]}), "'Joy'.*not a finite number"),
        (lambda: PICNIC.with_tables({"Joy": [1, 2, 3, 10**400]}), "'Joy'.*not a finite number"),
        (lambda: PICNIC.with_tables({"Rain": ["0.3", "most"]}), "'Rain'.*no parameter 'most'"),
        (lambda: PICNIC.with_tables({"Go": [1, 2, 3]}), "'Go' has a cost of shape"),
        (lambda: PICNIC.with_tables({"Rain": [1.2, -0.2]}), "'Rain' has the negative probability -0.2"),
        (
            lambda: PICNIC.with_nodes(chance("Wet", YES_NO, [[1, 0], [0.5, 0.4]], parents=["Rain"])),
            "'Wet'.*sum to 0.9 in the row for Rain = no",
        ),
        (lambda: PICNIC["rain"], "no node 'rain'. Did you mean 'Rain'"),
        (lambda: RAIN.index("drizzle"), "'Rain' has no state 'drizzle'. Its states are 'yes', 'no'"),
        (lambda: PICNIC.with_order(["Go", "Rain"]), "'Rain', which is not a decision"),
        (lambda: PICNIC.with_order(["Go", "Go"]), "'Go' twice"),
        (lambda: PICNIC.with_order("Go,Stay"), r"such as \['Go', 'Stay'\]"),
    ],
)
def test_an_error_names_the_node_and_what_is_wrong(build, words):
    with pytest.raises(ModelError, match=words):
        build()


@pytest.mark.parametrize("row", [[0.25, 0.75], [25, 75], [0.24999995, 0.74999985]])
def test_rounded_rows_and_rows_in_per_cent_are_renormalised(row):
    assert PICNIC.with_tables({"Rain": row})["Rain"].table == pytest.approx([0.25, 0.75])


def test_a_flat_table_has_its_last_axis_fastest():
    assert PICNIC.with_tables({"Joy": [1, 2, 3, 4]})["Joy"].table.tolist() == [[1, 2], [3, 4]]


def test_a_decision_is_free_unless_it_has_a_cost():
    assert PICNIC["Go"].table.tolist() == [0, 0]


def test_a_diagram_cannot_be_changed_in_place():
    with pytest.raises(dataclasses.FrozenInstanceError):
        PICNIC.nodes = ()
    with pytest.raises(dataclasses.FrozenInstanceError):
        PICNIC["Rain"].table = [1, 0]
    with pytest.raises(ValueError, match="read-only"):
        PICNIC["Rain"].table[0] = 1


def test_an_edit_leaves_the_original_and_does_not_alias_the_callers_array():
    numbers = np.array([0.5, 0.5])
    edited = PICNIC.with_tables({"Rain": numbers})
    numbers[0] = 9
    assert edited["Rain"].table.tolist() == [0.5, 0.5]
    assert PICNIC["Rain"].table.tolist() == [0.3, 0.7]


@pytest.mark.parametrize("seed", range(10))
def test_sorted_nodes_put_parents_first(seed):
    diagram = random_diagram(seed)
    names = [node.name for node in diagram.sorted_nodes]
    assert sorted(names) == sorted(node.name for node in diagram)
    assert all(names.index(parent) < names.index(node.name) for node in diagram for parent in node.parents)


def test_an_order_adds_each_missing_arc_once():
    ordered = Diagram([decision(name, YES_NO) for name in "ABC"]).with_order(["C", "A"]).with_order(["C", "A", "B"])
    assert {node.name: node.parents for node in ordered} == {"A": ("C",), "B": ("A",), "C": ()}


def waits_by_name(nodes):
    diagram = Diagram(nodes)
    precedence, names = partial_order_of(diagram), [node.name for node in diagram.sorted_nodes]
    return {
        names[variable]: {names[decision] for bit, decision in enumerate(precedence.decisions) if awaited >> bit & 1}
        for variable, awaited in precedence.waits.items()
    }


def test_an_observable_waits_for_its_ancestor_decisions_and_a_hidden_node_is_never_seen():
    wet = chance("Wet", YES_NO, NOISY, parents=["Go"])
    nodes = [GO, decision("Stay", YES_NO), wet, observable("Cold", YES_NO, NOISY, parents=["Wet"])]
    assert waits_by_name(nodes) == {"Go": set(), "Stay": set(), "Cold": {"Go"}}


def test_a_seen_chance_node_waits_for_decisions_that_do_not_know_it_without_delaying_its_children():
    shelter = decision("Shelter", YES_NO, parents=["Go", "Rain"])
    waits = waits_by_name([RAIN, GO, shelter, observable("Clouds", YES_NO, NOISY, parents=["Rain"])])
    assert waits == {"Go": set(), "Shelter": {"Go"}, "Rain": {"Go"}, "Clouds": set()}


def test_a_decision_in_an_unconnected_part_delays_nothing():
    assert waits_by_name([RAIN, GO, decision("Shelter", YES_NO, parents=["Rain"])])["Rain"] == set()


def test_a_diagram_that_does_not_say_who_knows_what_is_refused_with_the_remedies():
    unclear = PICNIC.with_nodes(decision("Shelter", YES_NO, parents=["Rain"]))
    with pytest.raises(ModelError, match=r"'Go' knows 'Rain': 'Shelter'.*arc.*--order.*observable"):
        partial_order_of(unclear)
    assert waits_by_name(unclear.with_order(["Go", "Shelter"]))["Rain"] == {"Go"}
    assert waits_by_name(unclear.with_order(["Shelter", "Go"]))["Rain"] == set()
    assert waits_by_name(unclear.with_changes("Rain", kind="observable"))["Rain"] == set()


@pytest.mark.parametrize("seed", range(40))
def test_in_an_ordered_diagram_each_decision_waits_for_one_more(seed):
    waits = waits_by_name(random_diagram(seed, decisions=4, ordered=True))
    assert sorted(len(waits[f"D{number}"]) for number in range(4)) == [0, 1, 2, 3]
