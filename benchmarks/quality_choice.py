"""Which memory `choose_cell` finds in signals whose memory is known.

python -m benchmarks.quality_choice [--data DIR]    # DIR holds santafe_laser.npy
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from gamma_core import choose_cell, open_cube
from gamma_core.sweep.results import Results

GENERATORS = ("white_noise", "ar1", "logistic", "mackey_glass")
GRID = {
    "context": ["winner", "signal", "forecast"],
    "order": [0, 1, 2, 3, 6, 9],
    "beta": [0.1, 0.3, 0.5, 0.7],
}


def main(data: Path | None) -> None:
    signals = {name: {"generator": name, "length": 1000} for name in GENERATORS}
    if data:
        signals["laser"] = {"path": str(data.resolve() / "santafe_laser.npy")}
    sweep = {"datasets": list(signals), "models": ["ng"], "grid": GRID, "replicates": 3}
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "choice.yaml"), Path(folder, "results")
        config.write_text(yaml.safe_dump({"datasets": signals, "sweeps": {"choice": sweep}}))
        command = Path(sys.executable).with_name("gamma-sweep")
        subprocess.run([command, "run", config, "--out", out], check=True, stdout=sys.stderr)
        cube, results = open_cube(out), Results(out)
        print("| Signal | Choice | Test error | Without memory |\n|---|---|---|---|")
        for name in signals:
            choice = choose_cell(cube, name)
            scale = results.dataset("choice", name).signal.values.std()
            cell = "K = {order}, β = {beta}, {context}".format(**choice.coords)
            print(
                f"| {name} | {cell if choice.memory_helps else 'no memory'}"
                f" | {choice.test / scale:.3f} ± {choice.spread / scale:.3f}"
                f" | {choice.static_test / scale:.3f} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    main(parser.parse_args().data)
