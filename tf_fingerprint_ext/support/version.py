"""The version of this release, which the packaging also reads."""

VERSION = "1.2.0"
