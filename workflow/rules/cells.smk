rule datasets:
    localrule: True
    input:
        pipeline.begin,
    output:
        touch(pipeline.mark("datasets")),
    log:
        pipeline.log("datasets"),
    threads: pipeline.cores
    run:
        pipeline.take("datasets", cores=threads, log=log)


# One job and one Dask cluster for all missing cells: a job costs far more than a cell.
rule train:
    localrule: pipeline.drives_a_cluster
    input:
        pipeline.mark("datasets"),
    output:
        touch(pipeline.mark("train")),
    log:
        pipeline.log("train"),
    threads: pipeline.cores
    # It needs every core, while the tasks can share them with the cube.
    priority: 2
    run:
        pipeline.take("train", cores=threads, log=log)


# A sweep's stamp changes exactly when its cube does, so other rules can take it as their input.
rule cube:
    localrule: True
    input:
        pipeline.mark("train"),
    output:
        touch(pipeline.mark("cube")),
        pipeline.stale_stamps,
    log:
        pipeline.log("cube"),
    priority: 1
    run:
        pipeline.take("cube", log=log)
        pipeline.write_stamps()
