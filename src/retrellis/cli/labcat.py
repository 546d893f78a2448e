"""labcat: convert, select and edit frame labels, with the options of ICSI's program."""

import os
import sys
from typing import NoReturn

from retrellis.errors import FormatError, RetrellisError
from retrellis.process import print_any_character

# Exit statuses: ICSI's two, then what a shell reports for SIGINT and SIGPIPE.
_BAD_DATA = 1
_BAD_REQUEST = 255
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: list[str] | None = None) -> NoReturn:
    if "numpy" not in sys.modules:  # starting threads for matrix products would only cost time
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    print_any_character()
    try:
        from retrellis.interop.labcat.command import run

        run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        _abandon_output()
        sys.exit(_PIPE_CLOSED)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except FormatError as error:
        _fail(str(error), _BAD_DATA)
    except RetrellisError as error:
        _fail(str(error), _BAD_REQUEST)
    except OSError as error:
        name = f"{error.filename}: " if error.filename else ""
        _fail(f"{name}{error.strerror or error}", _BAD_REQUEST)
    except UnicodeEncodeError as error:
        _fail(f"the name in {error.object[:80]!r} is not valid text; rename it", _BAD_REQUEST)
    except MemoryError:
        _fail("there is not enough memory for so many frames", _BAD_REQUEST)
    sys.exit(0)


def _fail(message: str, status: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        _abandon_output()
    print(f"labcat: {message}", file=sys.stderr)
    sys.exit(status)


def _abandon_output() -> None:
    """Keep Python from complaining, as it exits, of output that it could not flush."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
