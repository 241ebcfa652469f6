import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import cases
from uidjax import ModelError, analysis, chance, decision, observable, utility


def many_findings(count):
    """Findings that are each unlikely. The first half all speak for one state, and the second half for the other."""
    nodes = [chance("Fault", ["a", "b"], [0.25, 0.75]), decision("Repair", ["a", "b"])]
    nodes.append(utility("Worth", [[8, 0], [0, 1]], parents=["Fault", "Repair"]))
    rows = [[1e-3, 1 - 1e-3], [1e-7, 1 - 1e-7]]
    for number in range(count):
        table = rows if number < count // 2 else rows[::-1]
        nodes.append(chance(f"Alarm{number}", ["on", "off"], table, parents=["Fault"]))
    return uidjax.Diagram(nodes), {f"Alarm{number}": "on" for number in range(count)}


def test_the_meu_is_conditional_on_findings_and_on_decisions_that_are_made():
    for diagram, evidence in cases(150):
        assert uidjax.solve(diagram, evidence=evidence).meu == pytest.approx(reference.meu(diagram, evidence), abs=1e-9)


def test_hundreds_of_unlikely_findings_do_not_underflow():
    diagram, evidence = many_findings(400)
    assert analysis.options(diagram, evidence=evidence).meu == pytest.approx(2)
    fault = analysis.posteriors(diagram, nodes=["Fault"], evidence=evidence).probabilities["Fault"]
    assert fault == pytest.approx({"a": 0.25, "b": 0.75})
    assert analysis.sweep(diagram, "Fault=a", evidence=evidence).switches == pytest.approx([1 / 9])
    slopes = {slope.parameter: slope.derivative for slope in analysis.sensitivity(diagram, evidence=evidence).slopes}
    assert slopes["Fault=a"] == pytest.approx(8)
    assert slopes["Alarm0=on | Fault=a"] == pytest.approx(8 * 0.25 * 0.75 / 1e-3)


def test_impossible_evidence_names_the_findings_that_clash_and_no_others():
    diagram = uidjax.Diagram(
        [
            chance("Cause", ["a", "b"], [0.5, 0.5]),
            observable("First", ["a", "b"], [[1, 0], [0, 1]], parents=["Cause"]),
            observable("Second", ["a", "b"], [[1, 0], [0, 1]], parents=["Cause"]),
            observable("Bystander", ["a", "b"], [0.5, 0.5]),
        ]
    )
    with pytest.raises(ModelError, match="evidence 'First = a', 'Second = b' is impossible"):
        analysis.posteriors(diagram, evidence={"Bystander": "a", "First": "a", "Second": "b"})


def test_impossible_evidence_names_the_parents_that_rule_a_finding_out():
    either = chance("C", ["yes", "no"], [[[1, 0], [1, 0]], [[1, 0], [0, 1]]], parents=["A", "B"])
    others = [chance(name, ["yes", "no"], [0.5, 0.5]) for name in "AB"]
    diagram = uidjax.Diagram([*others, either, chance("D", ["yes", "no"], [[0.9, 0.1]] * 2, parents=["C"])])
    with pytest.raises(ModelError, match="evidence 'A = no', 'B = no', 'C = yes' is impossible"):
        uidjax.solve(diagram, evidence={"A": "no", "D": "no", "B": "no", "C": "yes"})
    with pytest.raises(ModelError, match="evidence 'A = yes', 'C = no' is impossible"):
        uidjax.solve(diagram, evidence={"A": "yes", "B": "no", "C": "no"})


def test_a_finding_that_a_pending_decision_influences_is_refused():
    with pytest.raises(ModelError, match=r"'Seismic' cannot be known yet.*'Test'"):
        analysis.options(uidjax.example("oil-wildcatter"), evidence={"Seismic": "open"})
