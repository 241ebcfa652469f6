from collections import Counter

import networkx as nx
import pytest
from click.testing import CliRunner

from uidjax import formats
from uidjax.cli.generate import generate as generate_command
from uidjax.errors import ModelError
from uidjax.generate import PRESETS, generate
from uidjax.plan.sdag import sdag_of


def contents(diagram):
    return [(node.name, node.kind, node.states, node.parents, node.table.tolist()) for node in diagram]


@pytest.mark.parametrize("seed", range(15))
def test_a_generated_diagram_obeys_the_rules_of_the_algorithm(seed):
    diagram = generate(seed=seed, decisions=4, observables=3, hidden=4, utilities=2, degree=2, states=3)
    variables = [node for node in diagram if node.kind != "utility"]
    utilities = [node for node in diagram if node.kind == "utility"]
    graph = nx.DiGraph([(parent, node.name) for node in variables for parent in node.parents])

    assert Counter(node.kind for node in diagram) == {"decision": 4, "observable": 3, "chance": 4, "utility": 2}
    assert {len(node.states) for node in variables} == {3}
    assert len(graph) == len(variables) and nx.is_weakly_connected(graph)
    assert max(degree for _, degree in [*graph.in_degree, *graph.out_degree]) <= 2
    assert {len(node.parents) for node in utilities} == {2}
    for node in diagram.decisions:
        assert all(diagram[parent].kind != "chance" for parent in node.parents)
        assert any(node.name in utility.parents for utility in utilities)


def test_a_decision_may_act_on_a_hidden_node():
    diagram = generate(decisions=6, hidden=6)
    assert any(
        diagram[parent].kind == "decision" for node in diagram if node.kind == "chance" for parent in node.parents
    )


def test_the_seed_settles_the_diagram():
    assert contents(generate(seed=1)) == contents(generate(seed=1)) != contents(generate(seed=2))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_has_the_decisions_and_paths_of_its_test_set(preset):
    diagram = generate(preset)
    assert len(diagram.decisions) == int(preset.removeprefix("TS"))
    assert sdag_of(diagram).path_count == PRESETS[preset].paths


def test_a_resized_preset_drops_its_number_of_paths():
    assert sdag_of(generate("ts3", decisions=1)).path_count == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"preset": "TS17"}, "no preset 'TS17'. Did you mean"),
        ({"hidden": -1}, "'hidden' must be a whole number of at least 0"),
        ({"observables": 10**9}, "between 2 and 200"),
        ({"degree": 50}, "Lower the degree"),
        ({"decisions": 10}, "Add utilities"),
        ({"states": 1000}, "tables could pass"),
        ({"decisions": 1, "observables": 1, "hidden": 0, "degree": 1, "paths": 2}, "S-DAG of 2 paths"),
    ],
)
def test_impossible_sizes_are_refused(arguments, words):
    with pytest.raises(ModelError, match=words):
        generate(**arguments)


def test_the_command_writes_the_same_diagram_to_a_file_and_to_standard_output(tmp_path):
    arguments, saved, printed = ["--seed", "3", "--decisions", "2"], tmp_path / "saved.json", tmp_path / "printed.json"
    assert CliRunner().invoke(generate_command, [*arguments, "--output", str(saved)]).exit_code == 0
    printed.write_text(CliRunner().invoke(generate_command, arguments).stdout)
    assert contents(formats.read(saved)) == contents(formats.read(printed)) == contents(generate(seed=3, decisions=2))
