"""What one task costs the workers, the scheduler and the client: python benchmarks/cluster_costs.py MODEL DATA OUT

Starts a scheduler and two workers as separate processes on this machine, and runs `limen.apply` on them twice, the
first time to load the kernels. The figures are CPU time, less what each process spends when it is idle.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from distributed import Client

import limen

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start(stack, *arguments):
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-m", "dask", *arguments, *LOCAL], stderr=subprocess.DEVNULL)
    )
    stack.callback(process.terminate)
    return psutil.Process(process.pid)


def measure(model, data, output, scheduler, workers):
    """The number of tasks, the milliseconds of each on workers, scheduler and client, and the seconds of closing."""

    def clocks():
        groups = (workers, [scheduler], [psutil.Process()])
        return np.array([*(sum(sum(p.cpu_times()[:2]) for p in group) for group in groups), time.monotonic()])

    def mark(step, fraction):
        if step in ("Mapping", "Deciding"):
            marks.append(clocks())

    marks = []
    limen.apply(model, data, output, overwrite=True, progress=mark)
    finished = clocks()
    time.sleep(10)
    busy, idle, tasks = marks[-1] - marks[0], clocks() - finished, len(marks) - 1
    return tasks, (busy - idle * busy[-1] / idle[-1])[:-1] / tasks * 1000, (finished - marks[-1])[2]


def main(model, data, output):
    with ExitStack() as stack:
        address = Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json")
        scheduler = start(stack, "scheduler", "--port", "0", "--scheduler-file", address)
        workers = [
            start(stack, "worker", "--nthreads", "1", "--no-nanny", "--scheduler-file", address) for _ in range(2)
        ]
        stack.enter_context(Client(scheduler_file=address)).wait_for_workers(2)
        for _ in range(2):
            tasks, costs, closing = measure(model, data, output, scheduler, workers)
    print(
        f"{tasks} tasks, each costing: workers {costs[0]:.0f} ms, scheduler {costs[1]:.0f} ms, client {costs[2]:.0f} ms"
    )
    print(f"That keeps {costs[0] / costs[1:].max():.0f} worker threads busy. Closing the output takes {closing:.2f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
