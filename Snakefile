"""Datasets → cells → cubes → figures → report.

    snakemake --cores 2 [--configfile config/quick.yaml] [--config out=results]

docs/workflow.md shows how to use this as a module, with rules of your own.
"""

import re

from gamma_core.sweep.run.pipeline import Pipeline

pipeline = Pipeline(workflow, config)


wildcard_constraints:
    sweep="|".join(map(re.escape, pipeline.sweeps)),


onstart:
    pipeline.relay_signals()


# Only this rule fails for a failed cell, so the figures are drawn all the same.
rule all:
    localrule: True
    input:
        pipeline.report,
        pipeline.stamps,
        pipeline.figures,
    log:
        pipeline.log("all"),
    run:
        pipeline.finish()


rule outputs:
    localrule: True
    input:
        pipeline.report,
        pipeline.stamps,


include: "workflow/rules/cells.smk"
include: "workflow/rules/report.smk"
