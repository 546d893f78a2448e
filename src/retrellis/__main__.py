"""`python -m retrellis` is the `retrellis` command."""

from retrellis.cli.main import main

main()
