"""What setup.cfg cannot declare."""

import sysconfig

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

# One wheel serves every Python version, but for the free-threaded builds.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
STARTUP_FILES = ("tf_fingerprint_ext.pth", "tf_fingerprint_ext.start", "_tf_fingerprint_start.py")


class BuildWithStartupFile(build_py):
    """Python runs a .pth or .start file only if it lies at the top of site-packages."""

    def run(self):
        super().run()
        top = self.build_lib
        if self.editable_mode:  # Nothing in build_lib is installed then.
            top = self.get_finalized_command("install").install_lib
        for name in STARTUP_FILES:
            self.copy_file(name, f"{top}/{name}")


setup(
    cmdclass={"build_py": BuildWithStartupFile},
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
