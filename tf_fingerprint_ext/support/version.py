"""The version of this release, which the packaging also reads."""

VERSION = "1.1.0"
