import json

import pytest
from click.testing import CliRunner

import uidjax
from uidjax import analysis, chance, decision, utility
from uidjax.cli import main

CALLS = {
    "options": ([], analysis.options, {}),
    "shares": (["--fix", "Buy=yes"], analysis.shares, {"policy": {"Buy": "yes"}}),
    "posteriors": (["--node", "Car"], analysis.posteriors, {"nodes": ["Car"]}),
    "evaluate": (["--fix", "TestB=no"], analysis.evaluate, {"policy": {"TestB": "no"}}),
    "value-of-information": ([], analysis.value_of_information, {}),
    "value-of-order": ([], analysis.value_of_order, {}),
    "sensitivity": (["--spread", "0.1"], analysis.sensitivity, {"spread": 0.1}),
    "tornado": (["--range", "TestB=yes", "-5", "90"], analysis.tornado, {"ranges": {"TestB=yes": (-5, 90)}}),
    "sweep": (["Car=good"], analysis.sweep, {"parameter": "Car=good"}),
    "uncertainty": (["--samples", "50", "--seed", "3"], analysis.uncertainty, {"samples": 50, "seed": 3}),
    "risk": (["--level", "0.2"], analysis.risk_profile, {"level": 0.2}),
}


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


@pytest.mark.parametrize("command", CALLS)
def test_a_command_gives_what_its_function_does(command):
    words, function, keywords = CALLS[command]
    words = [command, "used-car", *words, "--evidence", "Look=worn", "--order", "TestA,TestB"]
    diagram = uidjax.example("used-car").with_order(["TestA", "TestB"])
    result = function(diagram, evidence={"Look": "worn"}, **keywords)
    assert json.loads(run(*words, "--json").stdout) == result.to_dict()
    assert run(*words).stdout == f"{result}\n"


@pytest.mark.parametrize("command", sorted(CALLS.keys() - {"evaluate", "sweep"}))
@pytest.mark.parametrize(
    "nodes",
    [
        [chance("Alone", ["a", "b"], [0.5, 0.5])],
        [utility("Fee", -3)],
        [decision("Idle", ["only"]), chance("Sure", ["yes"], [1])],
        [decision("Do\x1b[2J\nit", ["a=b", "c|d"], cost=[1, 2])],
    ],
)
def test_bare_diagrams_and_control_characters_are_handled(command, nodes, tmp_path):
    uidjax.save(uidjax.Diagram(nodes), tmp_path / "model.json")
    text, as_json = run(command, tmp_path / "model.json"), run(command, tmp_path / "model.json", "--json")
    assert (text.exit_code, as_json.exit_code) == (0, 0)
    assert "\x1b" not in text.stdout


def test_policies_and_strategies_are_read_from_files(tmp_path):
    policy, strategy = tmp_path / "policy.json", tmp_path / "strategy.json"
    policy.write_text(json.dumps({"Drill": {"given": ["Seismic"], "choose": {"closed": "yes", "*": "no"}}}))
    run("solve", "oil-wildcatter", "--strategy", strategy)
    values = [
        json.loads(run("evaluate", "oil-wildcatter", *words, "--json").stdout)["value"]
        for words in (["--policy", policy], ["--strategy", strategy])
    ]
    assert values == pytest.approx([11, 22.5])
    policy.write_text("{")
    refused = run("evaluate", "oil-wildcatter", "--policy", policy)
    assert refused.exit_code == 2
    assert "not valid JSON" in refused.stderr


def test_a_plot_is_saved_beside_the_json(tmp_path):
    result = run("risk", "oil-wildcatter", "--plot", tmp_path / "risk.svg", "--json")
    assert json.loads(result.stdout)["mean"] == pytest.approx(22.5)
    assert "<svg" in (tmp_path / "risk.svg").read_text()


def test_an_edit_gives_a_new_result_and_leaves_the_old_one():
    diagram = uidjax.example("oil-wildcatter")
    before = analysis.shares(diagram)
    assert analysis.shares(diagram.with_tables({"Test": [50, 0]})).total == pytest.approx(20)
    assert analysis.shares(diagram) == before
