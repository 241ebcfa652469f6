"""How long files take to load: each sample from another tool, and a model of 10^7 entries in each written format.

Usage: python benchmarks/loading.py MODELS
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from uidjax import Diagram, ModelError, chance, decision, utility
from uidjax.formats import READERS, read, write

WRITTEN = (".json", ".bifxml", ".xdsl", ".uai")


def seconds_to_load(path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def large_diagram(entries: int) -> Diagram:
    """One table holds nearly all the entries, each with the 17 digits that are slowest to parse."""
    rng = np.random.default_rng(0)
    sizes = {"A": entries // 10_000, "B": 100, "C": 100}
    states = {name: [f"s{state}" for state in range(size)] for name, size in sizes.items()}
    return Diagram(
        [
            decision("A", states["A"]),
            decision("B", states["B"], parents=["A"]),
            chance("C", states["C"], rng.dirichlet(np.ones(100), (sizes["A"], 100)), parents=["A", "B"]),
            utility("U", rng.random(100), parents=["C"]),
        ]
    )


def sample_rows(models: Path) -> list[str]:
    by_format: dict[str, list[tuple[float, str]]] = {}
    for path in sorted(models.rglob("*")):
        if path.suffix.lower() in READERS:
            # Some samples are there to be refused.
            with suppress(ModelError):
                read(path)  # Imports the format's libraries, which the target leaves out.
                by_format.setdefault(READERS[path.suffix.lower()], []).append((seconds_to_load(path), path.name))
    return [
        f"| Slowest of {len(times)} {name} samples ({max(times)[1]}) | {max(times)[0] * 1000:.1f} ms | 50 ms |"
        for name, times in by_format.items()
    ]


def large_rows(entries: int) -> list[str]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for extension in WRITTEN:
            path = Path(folder, "large").with_suffix(extension)
            seconds = []
            for size in (entries // 10, entries):
                write(large_diagram(size), path)
                seconds.append(seconds_to_load(path))
            rows.append(
                f"| {entries:,} entries as `{extension}` ({path.stat().st_size / 1e6:.0f} MB) | {seconds[1]:.2f} s, "
                f"{seconds[1] / seconds[0]:.1f} times as long as a tenth of them | 5 s for 10^7, in proportion |"
            )
            path.unlink()
    return rows


def main(models: str | Path, entries: int = 10**7) -> None:
    """Prints the table. The samples are those in `models/tools`, or else all the files under `models`."""
    samples = Path(models, "tools") if Path(models, "tools").is_dir() else Path(models)
    print("| Loading | Measured | Target |", "|---|---|---|", *sample_rows(samples), *large_rows(entries), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", help="a folder of model files")
    parser.add_argument("--entries", type=int, default=10**7, help="entries in the large model, at least 100000")
    main(**vars(parser.parse_args()))
