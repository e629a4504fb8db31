"""The version of this release, which the packaging also reads."""

VERSION = "2.0.0"
