"""Runs promotions in pairs that race, and kills some at random. It does not import TensorFlow.

`python -m tests.publishing.promoter BASE APPROVED COUNT SOURCE...` prints how each one ended.
"""

import json
import os
import random
import signal
import sys
import time

import tf_fingerprint_ext as tfe


def start(source, base, approved):
    if child := os.fork():
        return child
    try:
        tfe.promote(source, base, approved=approved, next=True)
    except tfe.FingerprintMismatchError:
        os._exit(1)
    except BaseException as error:
        print(repr(error), file=sys.stderr, flush=True)
        os._exit(2)
    os._exit(0)


def wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def main(base, approved, count, *sources):
    chance, endings = random.Random(11), []
    tfe.promote(sources[0], base, approved=approved, next=True)  # It also does the late imports.
    span = 0.0
    for turn in range(int(count) // 2):
        began = time.monotonic()
        pair = [chance.choice(sources) for _ in range(2)]
        children = [start(source, base, approved) for source in pair]
        if turn % 3:
            time.sleep(chance.uniform(0, span))
            os.kill(children[0], signal.SIGKILL)
        endings += zip(pair, map(wait, children), strict=True)
        if not turn % 3:
            span = time.monotonic() - began
    print(json.dumps(endings))


if __name__ == "__main__":
    main(*sys.argv[1:])
