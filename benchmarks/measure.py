"""Timing and memory of calls and of whole processes, and the tables that report them."""

import json
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

IRC = [sys.executable, "-m", "irc"]
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


def process(command, threads=1, cwd=None):
    """The wall time, peak resident memory and standard output of a command that must succeed."""
    environment = os.environ | dict.fromkeys(_THREAD_COUNTS, str(threads))
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=environment, cwd=cwd
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"failed with status {child.returncode}: {' '.join(map(str, command))}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(time.perf_counter() - start, usage.ru_maxrss / unit, output)


def apart(module, function, *args, threads=1):
    """A benchmark function's result from a fresh process, and what that process cost."""
    call = f"{module}.{function}(*json.loads(sys.argv[1]))"
    script = f"import json, sys, {module}; print(json.dumps({call}))"
    cost = process([sys.executable, "-c", script, json.dumps(args, default=str)], threads)
    return json.loads(cost.output.splitlines()[-1]), cost


def alternating(steps, rounds=4, seconds=0.15, pause=0.0):
    """Each step's median wall time, taken in turns so that all see the same machine."""
    samples = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            time.sleep(pause)  # another runtime's idle threads spin for a while
            step()
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                step()
                samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def print_table(title, header, rows):
    """In Markdown, a row at a time as they are measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
