"""Makes and checks SSH signatures by running `ssh-keygen -Y`, as Git does."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tf_fingerprint_ext.errors import FingerprintError
from tf_fingerprint_ext.formats.ssh_blobs import Signature, decode_signature
from tf_fingerprint_ext.text import printable, quoted

_CHECK_SECONDS = 60
_GOOD = re.compile(r'^Good ".* key (SHA256:\S+)\s*$', re.MULTILINE)


class Answer(NamedTuple):
    key_id: str | None  # Of the key that made a good signature. None if it is not good.
    complaint: str


def program() -> str:
    found = shutil.which("ssh-keygen")
    if found is None:
        raise FingerprintError(
            "Signed approvals need ssh-keygen, which is not on the PATH. Install OpenSSH's "
            "client, such as Debian's openssh-client."
        )
    return os.path.abspath(found)


def sign(message: bytes, key_file: str, namespace: str) -> Signature:
    """`key_file` is a private key, or the public key or certificate of one in `ssh-agent`."""
    key_path = os.path.abspath(os.path.expanduser(key_file))
    with _scratch_folder() as folder:
        # The message is a file, so that the terminal stays free for a passphrase.
        (folder / "message").write_bytes(message)
        done = subprocess.run(
            [program(), "-Y", "sign", "-f", key_path, "-n", namespace, folder / "message"],
            capture_output=True,
        )
        if done.returncode != 0 or not (folder / "message.sig").exists():
            raise FingerprintError(
                f"Cannot sign with {printable(key_file)}: ssh-keygen says "
                f"{quoted(_in_one_line(done.stderr), 600)}. Give a private SSH key, or the public "
                "key of one that ssh-agent holds."
            )
        _, *lines, _ = (folder / "message.sig").read_text().splitlines()
    return decode_signature("".join(lines))


def verify(signature: Signature, message: bytes, signers: str, name: str) -> Answer:
    """Whether the signature is good, and the text `signers` lets `name` make it now."""
    arguments = ["verify", "-f", "signers", "-I", name, "-n", signature.namespace]
    return _answer(_run(arguments, signature, message, signers))


def verify_for_anyone(signature: Signature, message: bytes) -> Answer:
    """Whether the signature is good. That says nothing of who made it."""
    return _answer(_run(["check-novalidate", "-n", signature.namespace], signature, message, ""))


def names_in_certificate(signature: Signature, signers: str) -> list[str]:
    """The names that an authority in `signers` certifies now."""
    done = _run(["find-principals", "-f", "signers"], signature, b"", signers)
    return os.fsdecode(done.stdout).splitlines()


def _run(
    arguments: list[str], signature: Signature, message: bytes, signers: str
) -> "subprocess.CompletedProcess[bytes]":
    armored = f"-----BEGIN SSH SIGNATURE-----\n{signature.text}\n-----END SSH SIGNATURE-----\n"
    with _scratch_folder() as folder:
        (folder / "signature").write_bytes(armored.encode())
        (folder / "signers").write_bytes(signers.encode("utf-8", "surrogateescape"))
        return subprocess.run(
            [program(), "-Y", *arguments, "-s", "signature"],
            input=message,
            capture_output=True,
            cwd=folder,
            timeout=_CHECK_SECONDS,
        )


def _answer(done: "subprocess.CompletedProcess[bytes]") -> Answer:
    # The exit code alone proves nothing. In a server that ignores SIGCHLD, it is always 0.
    good = _GOOD.search(done.stdout.decode("utf-8", "replace"))
    if good and done.returncode == 0:
        return Answer(good[1], "")
    return Answer(None, _in_one_line(done.stderr or done.stdout))


def _in_one_line(output: bytes) -> str:
    return " ".join(output.decode("utf-8", "replace").split())


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="tf-fingerprint-ssh-") as folder:
            yield Path(folder)
    except (OSError, UnicodeError, subprocess.SubprocessError) as error:
        raise FingerprintError(
            f"Cannot run ssh-keygen: {printable(str(error))}. Check that it runs, and that TMPDIR "
            "names a folder that can be written."
        ) from error
