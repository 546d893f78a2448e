# The results folder. Snakemake deletes a rule's outputs, so no file there is one: each rule
# publishes its files through the folder's ledger, and leaves a receipt.


# It marks earlier results as outdated at once, since a run that is killed cannot.
use rule local_script as begin_results with:
    input:
        **PLAN,
        stamps=stamps["export"],
    output:
        mark=touch(layout.results_begun),
    log:
        layout.logs / "begin_results.log",
    priority: 5
    localrule: True
    params:
        script="begin_results.py",
    message:
        "Planning"


use rule local_script as export with:
    input:
        **PLAN,
        **model_files(LAST),
        **reported_files(LAST),
        stamps=[stamps["export"], *experiment.republish_stamps(Writer.TABLES, Writer.EXPORTS)],
        dataset=layout.dataset,
        features=features(),
        given_labels=if_labels(layout.given_labels),
        corrections=corrections(LAST),
        findings=layout.findings,
        summaries=[reported_files(iteration)["summary"] for iteration in EVERY_MINOR],
        recognitions=[layout.recognition(major) for major in settings.recognised_majors()],
        user_files=user_files("corpus"),
        after=layout.results_begun,
    output:
        summary=layout.summary,
        tables=layout.receipt(Writer.TABLES),
        exports=layout.receipt(Writer.EXPORTS),
    log:
        layout.logs / "export.log",
    localrule: True
    params:
        script="export.py",
    message:
        "Writing the results"


use rule local_script as write_report with:
    input:
        **PLAN,
        stamps=[stamps["report"], *experiment.republish_stamps(Writer.REPORT)],
        dataset=layout.dataset,
        corrections=corrections(LAST),
        findings=layout.findings,
        alignments=[reported_files(iteration)["alignments"] for iteration in EVERY_MINOR],
        summaries=[reported_files(iteration)["summary"] for iteration in EVERY_MINOR],
        summary=layout.summary,
        exports=layout.receipt(Writer.EXPORTS),
        user_files=user_files("corpus", "features", "reference", "phone_map"),
    output:
        page=report(layout.report, category="Results"),
        receipt=layout.receipt(Writer.REPORT),
    log:
        layout.logs / "report.log",
    localrule: True
    threads: LOCAL_THREADS
    resources:
        **needs.of("check"),
    params:
        script="write_report.py",
    message:
        "Writing the report"
