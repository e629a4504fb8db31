"""What every group of benchmarks shares: timing, peak memory, sizes and the rows of the table.

A group is a module in this folder with a function `run(root)`. `root` is a temporary folder that
all groups share. BENCH_ROUNDS sets how often each side is timed, and BENCH_SCALE=0.01 shrinks the
inputs for a trial, whose ratios mean little.
"""

import gc
import os
import statistics
import subprocess
import sys
import time

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "11"))
MANY_ROUNDS = 3 * ROUNDS  # For a ratio that lies within a few hundredths of its target.
SCALE = float(os.environ.get("BENCH_SCALE", "1"))
_QUICK_SECONDS = 5
MIB, GIB = 2**20, 2**30
HEADER = "| Work | Ours | Against | Theirs | Ratio | At most |\n|---|---|---|---|---|---|"

# A child's ru_maxrss starts at its parent's size, so the child reads its own peak from /proc.
_PRINT_PEAK_AT_EXIT = """
import atexit, re
atexit.register(
    lambda: print("\\n" + re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
)
"""
_COMMAND = "import runpy; runpy.run_module('tf_fingerprint_ext', run_name='__main__')"


def scaled(size, least=1):
    """`size` times BENCH_SCALE, as a whole number."""
    return max(least, int(size * SCALE))


def medians(*works, between=lambda: None, rounds=ROUNDS):
    """The typical seconds of each work. They take turns, after one round that is not counted.

    Quick works get up to three times the rounds. A shared machine changes its speed from moment to
    moment, so each time is taken relative to its round: for two works, the ratio of the results
    is the median of the rounds' ratios.
    """
    timed, begun = [], time.perf_counter()
    while len(timed) <= rounds or (
        len(timed) <= 3 * rounds and time.perf_counter() - begun < _QUICK_SECONDS
    ):
        step = -1 if len(timed) % 2 else 1
        timed.append([_seconds(work, between) for work in works[::step]][::step])
    speeds = [statistics.geometric_mean(times) for times in timed[1:]]
    relative = [[t / speed for t in times] for times, speed in zip(timed[1:], speeds, strict=True)]
    typical = statistics.median(speeds)
    return [typical * statistics.median(column) for column in zip(*relative, strict=True)]


def _seconds(work, before):
    before()
    gc.collect()
    start = time.perf_counter()
    result = work()  # Kept, so that freeing it is not timed.
    seconds = time.perf_counter() - start
    del result
    return seconds


def python(*arguments, status=0, env=None):
    """Runs Python in a child process, which must exit with `status`. `env` adds variables."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
    )
    assert done.returncode == status, f"exit {done.returncode}: {done.stderr}"
    return done


def command(*arguments, **options):
    """Runs `tf-fingerprint` in a child process. It takes the options of `python`."""
    return python("-m", "tf_fingerprint_ext", *arguments, **options)


def peak_memory(*arguments, code=_COMMAND, **options):
    """The most bytes that `tf-fingerprint ARGUMENTS`, or the Python `code`, holds at once."""
    done = python("-c", _PRINT_PEAK_AT_EXIT + code, *arguments, **options)
    return int(done.stdout.split()[-1]) * 1024


def report(work, against, ours, theirs, most, unit="s"):
    """Prints a row that holds `ours` to `most` times `theirs`. The unit "MB" takes bytes.

    `most` is None for a row that has no target.
    """
    ratio = ours / theirs
    verdict, target = (_missed(ratio, most), f"{most}x") if most else ("", "")
    amounts = _amount(ours, unit), against, _amount(theirs, unit)
    _row(work, *amounts, f"{ratio:.2f}x{verdict}", target)


def report_limit(work, ours, most, unit="MB"):
    """Prints a row that holds `ours` to a fixed limit. The unit "MB" takes bytes."""
    _row(work, _amount(ours, unit) + _missed(ours, most), "", "", "", _amount(most, unit))


def _missed(value, most):
    return "" if value <= most else " (missed)"


def _amount(value, unit):
    if unit == "s":
        return f"{value:.3f} s"
    if unit == "MB":
        return f"{value / 1e6:,.0f} MB"
    return f"{value:,} {unit}"


def _row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)
