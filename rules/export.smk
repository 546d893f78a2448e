# The results folder.


rule export:
    input:
        stamp=stamps["export"],
        dataset=layout.dataset,
        checked=layout.settings_checked,
        corrections=corrections(LAST),
        last=layout.files(LAST),
        summaries=summaries(),
        recognised=[layout.recognition(major) for major in plan.config.recognised_majors()],
    output:
        files=[layout.results / name for name in EXPORTED],
    log:
        layout.logs / "export.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Writing the results"
    shell:
        experiment.command("export.py")


rule publish:
    input:
        stamp=stamps["export"],
        dataset=layout.dataset,
        features=features(),
        corrections=corrections(LAST),
        last=layout.files(LAST),
    output:
        published=layout.published,
    log:
        layout.logs / "publish.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Writing the TextGrids"
    shell:
        experiment.command("publish.py")


rule write_report:
    input:
        stamp=stamps["report"],
        dataset=layout.dataset,
        results=rules.export.output,
    output:
        page=report(layout.results / REPORT, category="Results"),
    log:
        layout.logs / "report.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: LOCAL_THREADS
    resources:
        **needs.of("check"),
    message:
        "Writing the report"
    shell:
        experiment.command("write_report.py")


rule store_config:
    input:
        stamp=stamps["config"],
        results=rules.export.output,
    output:
        settings=report(layout.results / CONFIG, category="Results"),
    log:
        layout.logs / "store_config.log",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **needs.of("small"),
    message:
        "Storing the config"
    shell:
        experiment.command("store_config.py")
