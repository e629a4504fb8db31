"""Real SSH keys and signers files."""

import shutil
import subprocess
from pathlib import Path

import pytest

needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")


def ssh_keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *map(str, arguments)], check=True)


def new_key(path, kind="ed25519"):
    ssh_keygen("-t", kind, *(["-b", 2048] if kind == "rsa" else []), "-N", "", "-f", path)
    return path


def public(key):
    return Path(f"{key}.pub").read_text().strip()
