"""Runs the tests that need no TensorFlow, as `make test-fast` does."""

import sys

import pytest

from scripts.select_tests import select

sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-m", "not ecosystem", *select("fast")]))
