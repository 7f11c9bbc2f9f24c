"""One run: starting the Snakemake workflow, and the steps that its rules take."""
