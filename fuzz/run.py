"""Fuzzes readers with atheris. Usage: python -m fuzz.run [TARGET] SECONDS

Without a target, it runs each for that long. Without arguments, it lists them.
An input that crashes, hangs or passes 1 GiB is written to the current folder.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tf_fingerprint_ext"]):
    from fuzz.targets import TARGETS
    from tf_fingerprint_ext.storage import tar_members, zip_members  # noqa: F401 - Loaded lazily.


def fuzz(name, seconds):
    target, seeds = TARGETS[name]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        limits = [
            f"-max_total_time={seconds}",
            "-rss_limit_mb=1024",
            "-timeout=10",
            "-max_len=65536",
        ]
        atheris.Setup([sys.argv[0], corpus, *limits], target)
        atheris.Fuzz()


if __name__ == "__main__":
    match sys.argv[1:]:
        case [name, seconds] if name in TARGETS and seconds.isdigit():
            fuzz(name, seconds)
        case [seconds] if seconds.isdigit():
            for name in TARGETS:  # atheris ends its process.
                print(f"Fuzzing {name}", flush=True)
                subprocess.run([sys.executable, "-m", "fuzz.run", name, seconds], check=True)
        case _:
            sys.exit(f"{__doc__}The targets are {', '.join(TARGETS)}.")
