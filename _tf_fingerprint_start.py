"""The entry point of tf_fingerprint_ext.start, which does what tf_fingerprint_ext.pth does.

Every Python process imports this, so it stands outside the package, which takes far longer.
"""

import os


def start():
    variables = (
        "TF_FINGERPRINT_APPROVED",
        "TF_FINGERPRINT_SIGNERS",
        "TF_FINGERPRINT_INSTALL",
        "TF_FINGERPRINT_INHERITED",
    )
    if os.environ.keys().isdisjoint(variables):
        return
    try:
        from importlib import util

        folder = util.find_spec("tf_fingerprint_ext").submodule_search_locations[0]
        path = f"{folder}/integration/startup.py"
        spec = util.spec_from_file_location("tf_fingerprint_startup", path)
        startup = util.module_from_spec(spec)
        spec.loader.exec_module(startup)
        startup.start()
    except Exception as error:  # Python would print it and carry on unchecked.
        message = f"tf_fingerprint_ext cannot start its hooks: {error!r}. Install it again."
        raise SystemExit(message) from error
