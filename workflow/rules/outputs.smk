rule figures:
    localrule: True
    input:
        DATASETS,
        rules.cube.output if STALE.cubes else [],
    output:
        touch("figures-{sweep}.done"),
    # The largest sweep takes longest to draw, so it starts first.
    priority: lambda wildcards: STALE.figures.index(wildcards.sweep)
    shell:
        "{STEP} figures {wildcards.sweep:q}"


rule report:
    localrule: True
    input:
        DATASETS,
        expand(rules.figures.output, sweep=STALE.figures),
    output:
        touch("report.done"),
    shell:
        "{STEP} report"


rule outputs:
    localrule: True
    input:
        DATASETS,
        rules.report.output if STALE.report else [],
