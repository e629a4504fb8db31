"""What setup.cfg cannot declare."""

import sysconfig

from setuptools import Extension, setup

# One wheel serves every Python version, but for the free-threaded builds.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

setup(
    ext_modules=[
        Extension(
            "tf_fingerprint_ext.formats._farmhash_blocks",
            ["tf_fingerprint_ext/formats/_farmhash_blocks.c"],
            define_macros=[("Py_LIMITED_API", "0x030A0000")] if STABLE_ABI else [],
            py_limited_api=STABLE_ABI,
            optional=True,  # Without a compiler, the same loop runs in Python.
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if STABLE_ABI else {},
)
