# The results folder.


rule export:
    input:
        stamp=stamps["export"],
        dataset=layout.dataset,
        last=layout.files(LAST),
        summaries=summaries(),
    output:
        files=[layout.results / name for name in EXPORTED],
    log:
        layout.logs / "export.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
    message:
        "Writing the results"
    shell:
        experiment.command("export.py")


rule publish:
    input:
        stamp=stamps["export"],
        dataset=layout.dataset,
        features=features(),
        alignments=layout.file(LAST, ALIGNMENTS),
    output:
        published=layout.published,
    log:
        layout.logs / "publish.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory(1000),
    message:
        "Writing the TextGrids"
    shell:
        experiment.command("publish.py")
