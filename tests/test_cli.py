import json
import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import uidjax
from uidjax.cli import COMMANDS, main


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def answer(*words):
    result = run(*words, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_solve_prints_the_meu_and_the_strategy():
    assert run("solve", "used-car").stdout.startswith(
        "Maximum expected utility: 214.76\n\nif Look is fine (58%, value 357.862):\n"
    )


def test_order_and_evidence_reach_the_solver():
    car = uidjax.example("used-car").with_order(["TestB", "TestA"])
    expected = uidjax.solve(car, evidence={"Look": "fine"}).meu
    assert answer("solve", "used-car", "--order", "TestB, TestA", "--evidence", "Look = fine")["meu"] == expected


def test_names_may_hold_commas_and_equals_signs(tmp_path):
    nodes = [
        uidjax.observable("x=1", ["a=b", "c"], [0.5, 0.5]),
        uidjax.decision("one, two", ["yes", "no"]),
        uidjax.decision("three", ["yes", "no"]),
        uidjax.utility("U", [7, 1], parents=["x=1"]),
    ]
    uidjax.save(uidjax.Diagram(nodes), tmp_path / "odd.json")
    assert answer("solve", tmp_path / "odd.json", "--order", "one, two,three", "--evidence", "x=1=a=b")["meu"] == 7


def test_the_strategy_is_saved_as_json(tmp_path):
    run("solve", "used-car", "--strategy", tmp_path / "best.json")
    assert (
        json.loads((tmp_path / "best.json").read_text()) == uidjax.solve(uidjax.example("used-car")).strategy.to_dict()
    )


def test_plan_prices_a_limit_and_plots_the_trade_off(tmp_path):
    free, tight = (
        answer("plan", "pigs-legs-3"),
        answer("plan", "pigs-legs-3", "--memory", "50KB", "--plot", tmp_path / "p.svg"),
    )
    assert tight["peak_bytes"] <= 50 * 1024 < free["peak_bytes"]
    assert tight["predicted_seconds"] > free["predicted_seconds"] > 0
    assert "<svg" in (tmp_path / "p.svg").read_text()


def test_plan_describes_a_hopeless_model_in_plain_json():
    forecast = answer("plan", "pigs-legs-40")
    assert forecast["peak_bytes"] > 1e40
    assert "years" in forecast["refusal"]


def test_convert_keeps_the_meu(tmp_path):
    assert run("convert", "oil-wildcatter", tmp_path / "oil.xdsl").exit_code == 0
    assert answer("solve", tmp_path / "oil.xdsl")["meu"] == pytest.approx(22.5)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["solve", "used-cra"], 2, "Did you mean 'used-car'"),
        (["solve", "missing.json"], 2, "missing.json"),
        (["solve", "used-car", "--evidence", "Look"], 2, "NODE=STATE"),
        (["solve", "used-car", "--evidence", "Look=fine", "--evidence", "Look=worn"], 2, "both"),
        (["solve", "used-car", "--order", "Buy,Car"], 2, "not a decision"),
        (["solve", "used-car", "--memory", "plenty"], 2, "2GB"),
        (["solve", "used-car", "--hosts", "2"], 2, "--coordinator"),
        (["solve", "used-car", "--memory", "10"], 3, "least that would do"),
        (["plan", "used-car", "--memory", "10"], 3, "least that would do"),
        (["solve", "pigs-legs-12"], 3, "uidjax bound pigs-legs-12"),
    ],
)
def test_a_refusal_has_its_status_and_says_why(words, status, message):
    result = run(*words)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_every_command_has_help_and_the_program_has_a_version():
    assert all(f"{name} [OPTIONS]" in run(name, "--help").stdout for name in COMMANDS)
    assert uidjax.__version__ in run("--version").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_long_run_shows_progress_in_a_terminal_and_stops_cleanly_on_ctrl_c():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "uidjax", "solve", "pigs-legs-7", "--engine", "numpy", "--insist"]
    with subprocess.Popen(command, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"Solving" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 130
    assert b"Traceback" not in shown
