"""What cannot be read is refused by name, and never read as something else."""

import json

import pytest

from tests.formats.helpers import MODELS, SAMPLES, edited, refusal
from uidjax.formats import limits

CROP = '<Potential type="Table"><UtilityVariable name="Crop"/>'
POLICY = '<Policies><Potential><Variables><Variable name="Heat"/></Variables></Potential></Policies><Evidence>'
FROST = 'generalizedTable (0.7|range(0.5,0.9)|"mild [#1]" #)'
CONSTRAINT = "relation Heat Probe { kind-of-relation=constraint; values=logical-expression(Heat in {on} -> !Probe); }"

CASES = [
    ("orchard.json", '"table": [0.7', '"tabel": [0.7', ["'Frost'", "Did you mean 'table'"]),
    ("orchard.json", '"kind": "utility",', '"kind": "utility", "kind": "chance",', ["'Crop'", "'kind' twice"]),
    ("orchard.json", '["yes", "no"]', '["yes", "no"], "table": [1, 0]', ["'Probe'", "'cost'"]),
    ("orchard.json", "uidjax-1", "uidjax-2", ["uidjax-2"]),
    ("orchard.json", "[0.7, 0.3]", "[0.7 0.3]", ["Line 2"]),
    ("orchard.json", "[0.7, 0.3]", "[" * 100_000, ["nested"]),
    ("orchard.uai", "ID", "LIMID", ["LIMID", "memory"]),
    ("orchard.uai", "ID", "BAYES", ["Bayesian network"]),
    ("orchard.uai", "0.7 0.3", "0,7 0,3", ["Line 11", "'0,7'"]),
    ("orchard.uai", "12\n", "1000000000000\n", ["function 1"]),
    ("orchard.id", "P P U U", "P P U", ["orchard.id"]),
    ("orchard.pvo", "3;", "2;", ["orchard.pvo", "once"]),
    ("orchard.bifxml", "0.7 0.3", "0.7", ["Line 11", "'Frost'", "1 entries"]),
    ("orchard.bifxml", "<GIVEN>Reading", "<GIVEN>Raeding", ["Did you mean 'Reading'"]),
    ("orchard.bifxml", "<GIVEN>Reading</GIVEN>", "<TABLE>1 0</TABLE>", ["'Heat'", "policy"]),
    ("orchard.bifxml", "</FOR><TABLE>", "<TABLE>", ["Line 11", "XML"]),
    ("orchard.bifxml", "<BIF ", '<!DOCTYPE BIF [<!ENTITY x SYSTEM "orchard.id">]><BIF ', ["Line 2", "entity"]),
    ("orchard.bifxml", "in crates", "<a>" * 200 + "</a>" * 200, ["nested"]),
    ("orchard.bifxml", "in crates", "<a>" * 5000 + "</a>" * 5000, ["nested"]),
    ("orchard.jgum", '"ID"', '"BN"', ["Bayesian network"]),
    ("orchard.jgum", '"ID"', '"MRF"', ["'MRF'"]),
    ("orchard.jgum", "{yes|no}", "[1000000000000]", ["'Probe'", "limit"]),
    ("orchard.xdsl", "</nodes>", '</nodes><dynamic numslices="3"/>', ["dynamic"]),
    ("orchard.xdsl", "</nodes>", '<equation id="Wind"/></nodes>', ["'Wind'", "equation"]),
    ("orchard.xdsl", "<weights>1 -2</weights>", "<expression>Crop*Fee</expression>", ["'Total'", "formula"]),
    ("orchard.xdsl", "Crop Fee", "Crop Total", ["'Total'", "cycle"]),
    ("pump.xdsl", "1 2 0", "1 1 0", ["'Wear'", "'Load'"]),
    ("orchard.net", "net {", "class Orchard {", ["class"]),
    ("orchard.net", "node Frost", "continuous node Frost", ["Line 3", "continuous node Frost"]),
    ("orchard.net", "data = (-3 0);", "model_data = (if (Probe == 0, -3, 0));", ["'Fee'", "formula"]),
    ("orchard.net", "data = (-3 0);", "", ["'Fee'", "no table"]),
    ("orchard.net", '"none");', '"none")', ["Line 5", "semicolon"]),
    ("orchard.net", "Reading) {}", "Reading) { data = (1 0 0 1 0 1); }", ["'Heat'", "policy"]),
    ("orchard.elv", "id-with-svnodes", "bnet", ["Bayesian network"]),
    ("orchard.elv", "id-with-svnodes", "dan", ["'dan'"]),
    ("orchard.elv", "link Probe Reading;", CONSTRAINT, ["Line 11", "!Probe", "cannot be read"]),
    ("orchard.elv", "table (-3, 0)", "tree (case Probe { yes = -3; no = 0; })", ["Line 17", "'Fee'", "'tree'"]),
    ("orchard.elv", "Sum()", "Max()", ["'Total'", "'Max'"]),
    ("orchard.elv", "Total Crop Fee", "Total Crop", ["'Fee'", "no child"]),
    ("orchard.elv", "Frost(finite-states)", "Frost(continuous)", ["'Frost'", "continuous"]),
    ("orchard.elv", "[hard off]", "[hard of]", ["'Heat'", "Did you mean 'off'"]),
    ("orchard.elv", "[hard off] = -50", "", ["Line 16", "'Crop'", "Frost = hard, Heat = off"]),
    ("orchard.elv", "[hard off]", "[0 0]", ["'Crop'", "[0 0] twice"]),
    ("orchard.elv", "0.9 0 0.2 0  0.1 0 0.8 0  0 1 0 1", "[warm mild yes] = 1", ["Frost = mild, Probe = no"]),
    ("orchard.elv", FROST, "table ([mild] = 0.99)", ["'Frost'", "Frost = hard"]),
    ("orchard.elv", FROST, "generalizedTable (99 #)", ["'Frost'", "sum to 99"]),
    ("orchard.elv", "relation Total", "every relation active = false; relation Total", ["'Total'", "not active"]),
    ("orchard.elv", "link Probe", "default link directed = false; link Probe", ["default link directed"]),
    ("orchard.pgmx", "InfluenceDiagram", "MID", ["MID", "dynamic"]),
    ("orchard.pgmx", "InfluenceDiagram", "LIMID", ["LIMID", "limited memory"]),
    ("orchard.pgmx", "InfluenceDiagram", "BayesianNetwork", ["Bayesian network"]),
    ("orchard.pgmx", "<Evidence>", POLICY, ["'Heat'", "policy"]),
    ("orchard.pgmx", "<EvidenceCase/>", "", ["'Frost'", "finding"]),
    ("orchard.pgmx", CROP, CROP.replace("Table", "Function"), ["'Crop'", "formula"]),
    ("orchard.pgmx", "Tree/ADD", "Gaussian", ["'Reading'", "Gaussian"]),
    ("orchard.pgmx", '"mild"/></States><Pot', '"hard"/></States><Pot', ["'Reading'", "exactly one branch"]),
    ("orchard-dan.pgmx", "<Values>1 0 1 0", "<Values>1 0 0 0", ["'Reading'", "restriction"]),
]


@pytest.mark.parametrize(("name", "old", "new", "words"), CASES, ids=[f"{case[0]}-{case[3][-1]}" for case in CASES])
def test_the_message_names_the_cause(tmp_path, name, old, new, words):
    message = refusal(edited(tmp_path, name, old, new))
    assert all(word in message for word in words), message


def test_a_tree_that_refers_to_itself_is_refused(tmp_path):
    branch = '<State name="hard"/></States><Potential'
    looped = branch.replace("<Potential", "<Label>unread</Label><Potential")
    assert "refers to itself" in refusal(edited(tmp_path, "orchard.pgmx", branch, looped))


def test_a_network_of_chance_nodes_alone_is_called_what_it_is(tmp_path):
    path = tmp_path / "coin.net"
    path.write_text('node Coin { states = ("heads" "tails"); } potential (Coin) { data = (0.5 0.5); }')
    assert "Bayesian network" in refusal(path)


@pytest.mark.parametrize("name", MODELS)
def test_missing_empty_and_cut_off_files_and_folders(tmp_path, name):
    assert "no such file" in refusal(tmp_path / name)
    path = edited(tmp_path, name)
    path.write_text(path.read_text()[:-12])
    assert "cut off" in refusal(path)
    path.write_text(" \n")
    assert "empty" in refusal(path)
    path.unlink()
    path.mkdir()
    assert "folder" in refusal(path)


def test_a_missing_companion_is_named(tmp_path):
    path = edited(tmp_path, "orchard.uai")
    (tmp_path / "orchard.pvo").unlink()
    assert "orchard.pvo is missing" in refusal(path)


def test_a_wrong_extension_gets_the_right_one(tmp_path):
    assert "Did you mean '.xdsl'" in refusal(tmp_path / "orchard.xsdl")
    (tmp_path / "orchard.xml").write_bytes((SAMPLES / "orchard.pgmx").read_bytes())
    assert "extension .pgmx" in refusal(tmp_path / "orchard.xml")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with open(tmp_path / "huge.json", "wb") as stream:
        stream.truncate(limits.MOST_BYTES + 1)
    assert "limit" in refusal(tmp_path / "huge.json")


def test_a_small_file_cannot_ask_for_a_huge_table(tmp_path):
    names = [f"D{number}" for number in range(60)]
    decisions = "".join(f"node {name} {{ kind-of-node = decision; states = (a b); }}" for name in names)
    costs = "".join(
        f"node U{name} {{ kind-of-node = utility; }} relation U{name} {name} {{ values = table (1 2); }}"
        for name in names
    )
    big = f"idiagram big {{ {decisions} node Big {{ kind-of-node = utility; }}"
    files = {
        "keyed.elv": f"{big} relation Big {' '.join(names)} {{ values = table ([{'a ' * 60}] = 1); }} }}",
        "product.elv": f"{big} {costs} relation Big U{' U'.join(names)} {{ values = function Product(); }} }}",
        "flat.jgum": json.dumps(
            {"type": "ID", "decision": names, "utility": ["Big"], "parents": {"Big": names}, "reward": {"Big": [1]}}
        ),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        assert "'Big' takes the tables past the limit" in refusal(tmp_path / name)


def test_a_word_deep_in_a_long_table_is_found(tmp_path):
    message = refusal(edited(tmp_path, "orchard.uai", "-3 0", "0.5\n" * 50_000 + "oops"))
    assert message.startswith("Line 50020: 'oops'")
