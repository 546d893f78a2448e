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


FORMAT_SHARDS = len(plan.format_shards)
UNCORRECTED = [iteration for iteration in EVERY_MINOR if not settings.is_corrected(iteration)]
HAS_UNCORRECTED = settings.corrections and UNCORRECTED


use rule script as format_shard with:
    input:
        **PLAN,
        **reported_files(LAST),
        **(label_files(UNCORRECTED[-1], "uncorrected_") if HAS_UNCORRECTED else {}),
        model=layout.file(LAST, MODEL),
        stamps=stamps["export"],
        dataset=layout.dataset,
        given_labels=if_labels(layout.given_labels),
        corrections=corrections(LAST),
        user_files=user_files("ivectors", "online_ivectors"),
    output:
        formatted=temp(layout.formatted("{format_shard}", FORMAT_SHARDS)),
    log:
        layout.logs / "format_{format_shard}.log",
    localrule: FORMAT_SHARDS == 1 or needs.stays_here("format")
    resources:
        **needs.of("format"),
    params:
        script="format_shard.py",
    message:
        "Writing the results"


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
        formatted=[layout.formatted(shard, FORMAT_SHARDS) for shard in range(FORMAT_SHARDS)],
        summaries=[reported_files(iteration)["summary"] for iteration in EVERY_MINOR],
        recognitions=[layout.recognition(major) for major in settings.recognised_majors()],
        user_files=user_files("corpus"),
        after=layout.results_begun,
    output:
        summary=layout.summary,
        survey=layout.survey,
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
        survey=layout.survey,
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
