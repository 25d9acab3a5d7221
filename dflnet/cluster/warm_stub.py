"""Started by Ray in a worker's place: asks the warm parent for a fork. See warm.py."""

import json
import os
import socket
import sys

if __name__ == "__main__":
    options = [argument for argument in sys.argv[1:] if argument.startswith("--")]
    with socket.socket(socket.AF_UNIX) as parent:
        try:
            parent.connect(os.environ["DFLNET_WARM_SOCKET"])
        except OSError:  # the parent has died: slow workers still let a run recover
            os.execv(sys.executable, [sys.executable, "-m", "ray._private.workers.default_worker", *options])
        socket.send_fds(parent, [b"."], [0, 1, 2])
        parent.sendall(json.dumps([options, dict(os.environ), os.getcwd()]).encode())  # noqa: PTH109
