"""Datasets → cells → cubes → figures → report.

    snakemake --cores 2 [--configfile config/quick.yaml] [--config out=results]

Rules output only stamp files, in a scratch folder of this run. Snakemake deletes a rule's outputs
before it reruns, which the cells and the last good cube must survive. What is out of date is worked
out from digests, in gamma_core/sweep/run/state.py.
"""

import shlex
import sys

from gamma_core.sweep.run.launch import enter_snakefile
from gamma_core.sweep.run.stopping import relay_signals

SCRATCH, STALE = enter_snakefile(workflow)
PYTHON = shlex.quote(sys.executable)
STEP = f"{PYTHON} -m gamma_core.sweep.run.steps"


workdir: SCRATCH


onstart:
    relay_signals(SCRATCH)


include: "workflow/rules/cells.smk"
include: "workflow/rules/outputs.smk"


# Only this last rule fails for a failed cell, so the figures are drawn all the same.
rule all:
    default_target: True
    localrule: True
    input:
        rules.outputs.input,
    shell:
        "{STEP} finish"
