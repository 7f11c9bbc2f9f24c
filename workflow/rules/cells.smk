DATASETS = expand("dataset-{id}.done", id=STALE.datasets)


rule dataset:
    localrule: True
    output:
        touch("dataset-{id}.done"),
    shell:
        "{STEP} dataset {wildcards.id}"


# One job and one Dask cluster for all missing cells: a job costs far more than a cell.
rule train:
    localrule: True
    input:
        DATASETS,
    output:
        touch("train.done"),
    threads: workflow.cores
    shell:
        "{STEP} train {threads}"


rule cube:
    localrule: True
    input:
        rules.train.output,
    output:
        touch("cube.done"),
    shell:
        "{STEP} cube"
