# From the checkout: conda env create -f environment.yml && conda activate gamma-core
name: gamma-core
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11,<3.15
  - pip
  # Snakemake is not on conda-forge, so the package and what it needs come from pip.
  - pip:
      - --constraint constraints.txt
      - --editable .
