"""Where the workflow's own files are."""

from pathlib import Path


def workflow_folder() -> Path:
    """Find the folder of the Snakefile, to use it as a module of your own workflow.

    Examples:
        >>> snakefile = str(retrellis.workflow_folder() / "Snakefile")
    """
    here = Path(__file__).resolve().parent
    return here / "installed" if (here / "installed").is_dir() else here.parents[2]
