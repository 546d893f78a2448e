"""Have the fork server run a script, with this process's arguments, environment and streams.

This file is run by its path and without `site`, so it may import only the standard library.
"""

import marshal
import os
import signal
import socket
import sys

ADDRESS = "RETRELLIS_FORK_SERVER"  # in a job's environment: the path of the server's socket


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job gets Ctrl-C too, and must end first
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(os.environ[ADDRESS])
            socket.send_fds(server, [b"."], [0, 1, 2])
            server.sendall(marshal.dumps((sys.argv[1:], os.getcwd(), dict(os.environ))))  # noqa: PTH109
            status = server.recv(1)
        except OSError as cause:
            print(f"The process that starts jobs has ended: {cause}", file=sys.stderr)
            return 1
    return status[0] if status else 1


if __name__ == "__main__":
    sys.exit(main())
