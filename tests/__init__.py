"""Every process that imports a test module spends less of its time in the cycle collector.

Importing TensorFlow and tracing a graph make millions of objects that are never garbage.
"""

import gc

gc.set_threshold(100_000)
