"""The Python side of the Snakemake workflow: starting it, and the steps that its rules run."""
