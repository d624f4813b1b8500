"""How PyTorch's OpenMP threads wait between operations. It reads this once, as it is imported.

A thread that sleeps is slow to wake, most of all in a virtual machine. One that spins can double
a question's time when another program wants its core.
"""

import os
from contextlib import suppress
from pathlib import Path

_POLICY = "OMP_WAIT_POLICY"
# Its fourth field, such as 1/126, counts the threads that want a core now, and all threads.
_LOAD = Path("/proc/loadavg")
# Under a millisecond, which bridges the gaps within one step of a model.
_SPINS = 30_000


def sleep_while_waiting() -> None:
    os.environ.setdefault(_POLICY, "PASSIVE")


def spin_first_if_idle() -> None:
    """For a command that ends in seconds, since the machine may not stay idle.

    OpenMP stops spinning once it has more threads than cores, and it keeps a set for each living
    thread that has used PyTorch. So only a model's own thread should.
    """
    with suppress(OSError):  # only Linux has this file, and this OpenMP
        running = _LOAD.read_text().split()[3]
        if running.startswith("1/") and _POLICY not in os.environ:
            os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))
