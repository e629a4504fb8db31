"""`python -m tf_fingerprint_ext`."""

import sys

from tf_fingerprint_ext.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
