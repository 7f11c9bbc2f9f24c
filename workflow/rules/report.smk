rule figures:
    localrule: True
    input:
        pipeline.mark("cube"),
    output:
        touch(pipeline.mark("figures-{sweep}")),
    log:
        pipeline.log("figures-{sweep}"),
    # The largest sweep takes longest to draw, so it starts first.
    priority: pipeline.size
    run:
        pipeline.take("figures", wildcards.sweep, log=log)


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
