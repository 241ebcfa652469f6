"""Times whole commands of a cost-effectiveness study: the frontier, probabilistic analysis and the report."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import uidjax
from benchmarks.analyses import seconds_of
from benchmarks.measure import describe_machine, markdown_table

CASES, SPREAD = 100, 0.1


def with_distributions(diagram: uidjax.Diagram) -> uidjax.Diagram:
    """Each uncertain row of probabilities gets a Dirichlet distribution, and each amount a normal one."""
    parameters, tables = {}, {}
    for node in (node for node in diagram if node.kind != "constraint"):
        rows = node.table.reshape(-1, len(node.states) if node.is_random else 1).tolist()
        for at, row in enumerate(rows):
            name = f"p{len(parameters)}"
            if node.is_random and max(row) < 1:
                counts = ", ".join(str(CASES * entry) for entry in row)
                parameters[name] = uidjax.Parameter(row, distribution=f"dirichlet({counts})")
                rows[at] = [f"{name}[{position}]" for position in range(len(row))]
            elif node.is_reward and row[0]:
                parameters[name] = uidjax.Parameter(row[0], distribution=f"normal({row[0]}, {SPREAD * abs(row[0])})")
                rows[at] = [name]
        tables[node.name] = [entry for row in rows for entry in row]
    return diagram.with_parameters(parameters).with_tables(tables)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="a folder that holds economics/")
    folder, rows = parser.parse_args(arguments).models / "economics", []
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("four-tests", "mediastinet", "eight-tests"):
            uncertain = with_distributions(uidjax.load(folder / f"{name}.pgmx").with_wtp(30_000))
            uidjax.save(uncertain, model := f"{scratch}/{name}.json")
            commands = (
                ["cost-effectiveness"],
                ["uncertainty", "--samples", "2000" if name == "eight-tests" else "10000"],
                ["report", "-o", f"{model}.html"],
            )
            rows.append(
                [name, str(len(uncertain.parameters)), *[f"{seconds_of(model, each):.1f}" for each in commands]]
            )
    print(describe_machine(), end="\n\n")
    print(markdown_table(["model", "parameters", "frontier s", "uncertainty s", "report s"], rows))


if __name__ == "__main__":
    main()
