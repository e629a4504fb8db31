"""Stands in for bazel_skylib."""

def bzl_library(**_):
    pass
