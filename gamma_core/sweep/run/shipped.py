"""The Snakefile and configs: inside the package in a wheel, and beside it in a checkout."""

from pathlib import Path

_BUNDLED = Path(__file__).parents[2] / "bundled"
_ROOT = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).parents[3]

SNAKEFILE = str(_ROOT / "Snakefile")
"""The path of the workflow, for a Snakemake module: `snakefile: gamma_core.SNAKEFILE`."""
PAPER_CONFIG = _ROOT / "config" / "paper.yaml"
STARTER_CONFIG = _ROOT / "config" / "starter.yaml"
