"""`verify_loaded` of 2 GiB against `verify`, in time and in memory."""

from functools import partial

import tf_fingerprint_ext as tfe
from benchmarks import models
from benchmarks.harness import medians, python, report, report_limit
from tf_fingerprint_ext.memory.verify_loaded import verify_loaded

# Writing 5 to clear_refs resets the peak, so that the load's own does not count.
_EXTRA_MEMORY = """
import re, sys
import tf_fingerprint_ext as tfe
from tf_fingerprint_ext.memory.verify_loaded import verify_loaded
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
loaded = tfe.load(sys.argv[1])
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")
before = peak()
assert verify_loaded(loaded).ok
print(peak() - before)
"""


def run(root):
    for tensors, name in ((1, "one tensor"), (64, "64 tensors")):
        path = models.saved_weights(root, tensors)
        loaded = tfe.load(path)
        assert verify_loaded(loaded).ok
        times = medians(partial(verify_loaded, loaded), partial(tfe.verify, path))
        report(f"`verify_loaded`, 2 GiB, {name}", "`verify`", *times, 2)
        largest = max(weight.shape.num_elements() * weight.dtype.size for weight in loaded.weights)
        del loaded
        extra = int(python("-c", _EXTRA_MEMORY, path).stdout.split()[-1])
        report_limit(f"Extra memory of `verify_loaded`, 2 GiB, {name}", extra, largest)
