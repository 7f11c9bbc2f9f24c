# The forecaster, the anomaly detector and the regime finder, for the sweeps that have `tasks`.
rule task:
    input:
        pipeline.mark("datasets"),
    output:
        touch(pipeline.mark("task-{task}")),
    log:
        pipeline.log("task-{task}"),
    # The forecaster takes longest, so it starts first.
    priority: lambda wildcards: int(wildcards.task == "forecaster")
    run:
        pipeline.take("task", wildcards.task, log=log)


rule figures:
    localrule: True
    input:
        pipeline.mark("cube"),
        expand(pipeline.mark("task-{task}"), task=pipeline.tasks),
    output:
        touch(pipeline.mark("figures-{sweep}")),
    log:
        pipeline.log("figures-{sweep}"),
    # The largest sweep takes longest to draw, so it starts first.
    priority: pipeline.size
    run:
        pipeline.take("figures", wildcards.sweep, cores=pipeline.local_cores, log=log)


rule report:
    localrule: True
    input:
        expand(pipeline.mark("figures-{sweep}"), sweep=pipeline.sweeps),
    output:
        report(pipeline.report, category="Report"),
    log:
        pipeline.log("report"),
    run:
        pipeline.take("report", log=log)
