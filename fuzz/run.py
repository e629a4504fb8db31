"""Fuzzes one reader with atheris. Usage: python -m fuzz.run TARGET SECONDS

The targets are graph, index, record, config, zip, comment, shard_map and state.
An input that crashes, hangs or passes 1 GiB is written to the current folder.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tf_fingerprint_ext"]):
    from fuzz.targets import TARGETS


def main(name, seconds):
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
    main(*sys.argv[1:])
