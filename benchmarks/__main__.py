"""Runs every benchmark in turn, and so reproduces every figure in the docs."""

import argparse
import subprocess
import sys
from pathlib import Path


def commands(models: Path, baseline: Path | None, script: Path | None, images: Path) -> dict[str, list[list[object]]]:
    rival: list[object] = ["--baseline", baseline] if baseline else []
    folder: list[object] = ["--models", models]
    return {
        "exact": [
            ["exact", "--models", models / "benchmark", "--known", "--seconds", 20, *rival],
            ["headline", "--images", images],
            ["exact", "--seconds", 5, "--output", "build/generated.json", "--solvers", "uidjax", "numpy"],
        ],
        "scaling": [["scaling"]],
        "optional": [["optional", "--models", models / "optional", *(["--script", script] if script else [])]],
        "kernels": [["kernels"]],
        "conditioning": [["conditioning", *folder]],
        "paper": [["paper", "--images", images]],
        "mcdag": [["mcdag", *folder, "--tune", 10]],
        "intervals": [["intervals", *folder]],
        "gradients": [["gradients", *folder]],
        "analyses": [["analyses", *folder]],
        "studies": [["studies", *folder]],
        "loading": [["loading", models]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--models", type=Path, required=True, help="holds benchmark/, uid/ and the other folders")
    parser.add_argument("--baseline", type=Path, metavar="SCRIPT", help="another solver for benchmarks.exact")
    parser.add_argument("--script", type=Path, help="another solver for benchmarks.optional")
    parser.add_argument("--images", type=Path, default=Path("build"), help="folder for the figures")
    parser.add_argument("--only", nargs="+", choices=commands(Path(), None, None, Path()), help="default: all")
    options = parser.parse_args()
    failed = []
    for name, runs in commands(options.models, options.baseline, options.script, options.images).items():
        for module, *arguments in runs if name in (options.only or [name]) else []:
            words = [f"benchmarks.{module}", *map(str, arguments)]
            print(f"\n## python -m {' '.join(words)}\n", flush=True)
            if subprocess.run([sys.executable, "-m", *words]).returncode:
                failed.append(name)
    if failed:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
