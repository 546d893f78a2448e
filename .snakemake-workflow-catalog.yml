# How the Snakemake workflow catalog describes this workflow. config/README.md describes the config.
usage:
  mandatory-flags:
    desc: >-
      The Snakefile imports the Python package in this repository, so first install it beside
      Snakemake, with `pip install .` in a clone or `pip install git+URL`. The flags are those of
      profiles/default, which a deployed module does not get by itself.
    flags: --rerun-triggers mtime --nolock --rerun-incomplete --force-use-threads
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
