"""Try the device that the argument names, and say why it cannot be used, if it cannot."""

import sys

from retrellis.errors import RetrellisError
from retrellis.models.device import choose_device
from retrellis.models.protocol import Runtime

if __name__ == "__main__":
    try:
        choose_device(Runtime(sys.argv[1]))
    except RetrellisError as cause:
        print(cause)
        sys.exit(1)
