"""Reads a signers file: OpenSSH's `allowed_signers`, with our rules in its comments.

`ssh-keygen` skips a line that it cannot read, and says who owns a key only for the first line that
has it. So we read the file too, to report each fault and to tell people apart.
"""

import re
from typing import NamedTuple

from tf_fingerprint_ext.errors import MalformedError, UsageError
from tf_fingerprint_ext.fingerprint import parse_pin
from tf_fingerprint_ext.formats import lockfile, ssh_blobs
from tf_fingerprint_ext.text import quoted

# This is loose on purpose. A misspelled rule must be an error, and not a comment.
_LIKE_A_RULE = re.compile(
    r"""
      \#\s* tf[\W_]?fingerprint\w* ( \s*: | \W+(require|revoke|scope) )  # Our name
    | \#.* [:\uff1a] \W* require[sd]? \W* \d               # Any name and a colon, then a number
    | \#\s* \S* \s* require[sd]? \W* \d+ \s* (\#|$)        # One word at most, and only a number
    | \# (?=.*revo[kc]) .* ( fp\d+:[0-9a-f] | [0-9a-f]{64} )  # A revocation, in any words
    """,
    re.IGNORECASE | re.VERBOSE,
)
_RULE = re.compile(r"#\s*tf-fingerprint:\s*(require|revoked)\s+([^\s#]+)\s*(#.*)?", re.I)
_SIGNER = re.compile(
    r"""
    (?P<names> "[^"\0]+" | [^\s"\0]+ ) [ \t]+
    (?: (?P<options> (?: [^\s"] | "[^"]*" )+ ) [ \t]+ )??
    (?P<type> (?:ssh|ecdsa|sk)-[a-z0-9@.-]+ ) [ \t]+
    (?P<key> \S+ ) (?: \s.* )?
    """,
    re.VERBOSE,
)
_EACH_OPTION = re.compile(r'(?:^|,)((?:[^,"]|"[^"]*")*)')
_TIME = r"\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?(Z|UTC)?"
_OPTION = re.compile(
    rf'cert-authority|namespaces="[^"\\\s\0]+"|valid-(after|before)="{_TIME}"', re.I | re.ASCII
)


class Signer(NamedTuple):
    """One line of the file."""

    names: tuple[str, ...]  # On the line of an authority, these may be patterns.
    key: bytes
    is_authority: bool


class SignersFile(NamedTuple):
    signers: tuple[Signer, ...]
    required: int  # How many people must sign.
    revoked: frozenset[str]
    # The file as `ssh-keygen` gets it. Each line keeps its number, and names its scopes.
    for_ssh: str


def decode(data: bytes) -> SignersFile:
    signers, required, revoked, for_ssh = [], 1, set(), []
    for number, line in enumerate(lockfile.all_lines(data), start=1):
        lockfile.refuse_conflict(number, line)
        kept = ""
        if _LIKE_A_RULE.search(line):
            name, value = _rule(number, line)
            if name == "require":
                required = max(required, _how_many(number, value))
            else:
                revoked.add(_revoked_pin(number, value))
        elif line and not line.startswith("#"):
            signer, kept = _signer(number, line)
            signers.append(signer)
        for_ssh.append(f"{kept}\n")
    if not signers:
        raise MalformedError("it names no signer, so no model can pass")
    return SignersFile(tuple(signers), required, frozenset(revoked), "".join(for_ssh))


def _rule(number: int, line: str) -> tuple[str, str]:
    rule = _RULE.fullmatch(line)
    if rule is None:
        raise MalformedError(
            f"line {number}, {quoted(line)}, is no rule. A rule has a line to itself, and is "
            "'# tf-fingerprint: require NUMBER' or '# tf-fingerprint: revoked FINGERPRINT'"
        )
    return rule[1].lower(), rule[2]


def _how_many(number: int, value: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,3}", value):
        raise MalformedError(f"line {number} requires {quoted(value)}, not 1 or more people")
    return int(value)


def _revoked_pin(number: int, value: str) -> str:
    try:
        return parse_pin(value, f"what line {number} revokes")
    except UsageError as error:
        raise MalformedError(str(error).rstrip(".")) from error


def _signer(number: int, line: str) -> tuple[Signer, str]:
    """Also returns the line for `ssh-keygen`."""
    parts = _SIGNER.fullmatch(line)
    if parts is None:
        # The line is not shown, since people give a private key by mistake.
        raise MalformedError(f"line {number} is not a name, any options, and then a public key")
    try:
        key = ssh_blobs.decode_key(parts["type"], parts["key"])
    except MalformedError as error:
        raise MalformedError(f"the key on line {number} is malformed: {error}") from error

    options = _options(number, parts["options"])
    is_authority = "cert-authority" in options
    names = tuple(parts["names"].strip('"').split(","))
    if not is_authority and not all(map(_is_one_name, names)):
        raise MalformedError(
            f"line {number} gives its key to {quoted(parts['names'])}, which names no one person. "
            "Only a cert-authority may have a pattern"
        )
    # To OpenSSH no `namespaces` means any, and a staging approval would then hold in production.
    default = ssh_blobs.namespace_of(ssh_blobs.DEFAULT_SCOPE)
    options.setdefault("namespaces", f'namespaces="{default}"')
    for_ssh = " ".join([parts["names"], ",".join(options.values()), parts["type"], parts["key"]])
    return Signer(names, key, is_authority), for_ssh


def _is_one_name(name: str) -> bool:
    return bool(name) and not re.search(r"[*?]|^!", name)


def _options(number: int, text: str | None) -> dict[str, str]:
    """Each option as it is written, by its name."""
    options: dict[str, str] = {}
    if text is None:
        return options
    for option in _EACH_OPTION.findall(text):
        name = option.partition("=")[0].lower()
        if not _OPTION.fullmatch(option) or name in options:
            raise MalformedError(
                f"line {number} has the option {quoted(option)}. It may have one each of "
                'namespaces="A,B", valid-after="YYYYMMDD", valid-before="YYYYMMDD" and '
                "cert-authority, with commas and no spaces"
            )
        options[name] = option
    return options
