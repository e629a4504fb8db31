"""Signed approvals, with the real `ssh-keygen`. None of this needs TensorFlow."""

import json
import pickle
import shutil
import signal
import subprocess

import pytest

import tf_fingerprint_ext as tfe
from tests.signing import needs_ssh, new_key, public, ssh_keygen
from tests.support import OTHER_ID, RELEASE, cli
from tf_fingerprint_ext.formats import lockfile
from tf_fingerprint_ext.inventory.scanning import parse_options
from tf_fingerprint_ext.support import limits

pytestmark = needs_ssh
AFFINE, LOOKUP = RELEASE / "models/affine", RELEASE / "models/lookup"
ID = "fp1:0e090bc8708e760690516e8a7dffd453fd9243ed58e4da981db7aee536605d55"
HEADER = "tf-fingerprint-approved 2\n"
TWO = "# tf-fingerprint: require 2\n"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for kind in ("ed25519", "ecdsa", "rsa"):
        new_key(folder / kind, kind)
    for name in ("alice", "bob", "spare"):
        new_key(folder / name)
    return folder


class Deployment:
    def __init__(self, folder, keys):
        self.list, self.signers, self.keys = folder / "approved.txt", folder / "signers", keys
        self.trust("alice {alice}\nbob {bob}\n")

    def trust(self, text, **more):
        known = {key.stem: public(key.with_suffix("")) for key in self.keys.glob("*.pub")}
        self.signers.write_text(text.format(**known, **more), encoding="utf-8")

    def sign(self, key, *options, model=AFFINE):
        run = cli("approve", model, "--list", self.list, "--sign", self.keys / key, *options)
        assert run.code == 0, run.err
        return run

    def edit(self, old, new):
        assert old in self.list.read_text()
        self.list.write_text(self.list.read_text().replace(old, new))

    def check(self, model=AFFINE, command="verify"):
        return cli(command, model, "--approved", self.list, "--signers", self.signers)

    def refuses(self, words, model=AFFINE):
        """`verify` searches the file, and `scan` reads all of it."""
        runs = [self.check(model, command) for command in ("verify", "scan")]
        assert [(run.code, words in run.out) for run in runs] == [(1, True)] * 2, runs

    def admits(self):
        runs = [self.check(command=command) for command in ("verify", "scan")]
        assert [run.code for run in runs] == [0, 0], runs


@pytest.fixture
def site(tmp_path, keys):
    return Deployment(tmp_path, keys)


def test_a_revoked_id_revokes_each_fingerprint_that_has_it(site, tmp_path):
    model = shutil.copytree(AFFINE, tmp_path / "model")
    (model / "assets.extra").mkdir()
    (model / "assets.extra/tf_serving_warmup_requests").write_text("a")
    assert f"{ID}+" in site.sign("alice", model=model).out
    site.trust("# We require a review. Bob's key was revoked in 2026.\nalice {alice}")
    assert site.check(model).code == 0
    site.trust("alice {alice}\n# tf-fingerprint: revoked " + ID)
    site.refuses("is revoked in the signers file", model)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_what_is_refused_with_each_kind_of_key(site, kind):
    signer = f"carol {public(site.keys / kind)}\n"
    site.trust(signer)
    cli("approve", AFFINE, "--list", site.list, "--by", "carol")
    site.refuses("an entry is not signed")
    site.sign(kind, "--scope", "staging")
    site.refuses("for the scope 'staging' is refused")
    site.list.unlink()
    site.sign(kind, "--reason", "passed review")
    site.admits()
    signed = site.list.read_text()

    site.edit("passed review", "passed audit")
    site.refuses("does not fit its line")
    site.list.write_text(signed.replace(ID, tfe.read_fingerprint(LOOKUP).pin))
    site.refuses("does not fit its line", LOOKUP)
    site.list.write_text(signed)
    site.trust("carol {alice}\n")
    site.refuses("is no signer's")
    site.trust(signer.replace(" ", ' valid-before="20200101" ', 1))
    site.refuses("key has expired")

    site.trust(f"{TWO}{signer}carol {{alice}}\nbob {{bob}}\n")
    site.list.write_text(signed + signed)
    site.refuses("signed by 1 of the 2 people")
    site.sign("alice")
    site.refuses("share a key or a name count once")
    site.sign("bob")
    site.admits()

    rule = cli("revoke", AFFINE, "--list", site.list).out.partition("signers file: ")[2]
    assert rule == f"# tf-fingerprint: revoked {ID}\n" and site.list.read_text() == HEADER * 2
    site.list.write_text(signed)
    site.trust(signer + rule)
    site.refuses("is revoked in the signers file")


@pytest.mark.parametrize(
    ("signers", "passes"),
    [
        ("alice {alice}\nbob {bob}", True),
        ('"Alice A,al" {alice}\n\t bob\tvalid-after="20200101Z",NAMESPACES="git,m*" {bob}', True),
        ('old valid-before="20200101" {alice}\nalice {alice}\nbob {bob}', True),
        ("alice {alice}\nAlice {bob}", False),
        ("alice,ml {alice}\nbob,ml {bob}", False),
        ("alice {alice}\nalice {spare}\nbob {spare}\nbob {bob}", False),
        ("alice {alice}\nbob {alice}", False),
        ('alice {alice}\nbob namespaces="git" {bob}', False),
        ('alice {alice}\nbob valid-after="29990101" {bob}', False),
        ("alice {alice}\nbob cert-authority {bob}", False),
    ],
)
def test_who_counts_as_two_people(site, signers, passes):
    site.sign("alice")
    site.sign("bob")
    site.trust(TWO + signers)
    assert site.check().code == (0 if passes else 1)


def test_a_certificate_names_its_holder_and_counts_once_with_its_key(site, tmp_path):
    holder = new_key(tmp_path / "holder")
    ssh_keygen("-s", site.keys / "spare", "-I", "id", "-n", "dan@example.com", f"{holder}.pub")
    site.sign(f"{holder}-cert.pub")
    site.refuses("no cert-authority has signed")
    site.trust("*@example.com cert-authority {spare}")
    site.admits()
    site.sign(holder)
    site.trust(TWO + "*@example.com cert-authority {spare}\nd {d}\nbob {bob}", d=public(holder))
    site.refuses("1 of the 2 people")
    site.sign("bob")
    site.admits()


def test_the_signers_file_chooses_the_scope(site):
    site.sign("alice")
    site.trust('alice namespaces="ranker@tf-fingerprint" {alice}')
    site.refuses("for the scope 'model' is refused")
    site.sign("alice", "--scope", "ranker")
    site.admits()


def test_a_signature_for_git_is_no_approval(site, tmp_path):
    (tmp_path / "message").write_text(f"{HEADER}{ID}\nby hand\n")
    site.trust('alice namespaces="*" {alice}')
    for namespace, code in (("git", 1), ("any@tf-fingerprint", 0)):
        ssh_keygen("-Y", "sign", "-f", site.keys / "alice", "-n", namespace, tmp_path / "message")
        signature = "".join((tmp_path / "message.sig").read_text().splitlines()[1:-1])
        (tmp_path / "message.sig").unlink()
        site.list.write_text(f"{HEADER}{ID}  # by hand  sshsig:{signature}\n")
        assert site.check().code == code


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_two_branches_merge(site):
    def git(*arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *arguments], cwd=site.list.parent, capture_output=True)

    cli("approve", LOOKUP, "--list", site.list)
    git("init", "-b", "base")
    git("add", site.list.name)
    git("commit", "-m", "base")
    for name in ("alice", "bob"):
        git("checkout", "-b", name, "base")
        site.sign(name)
        git("commit", "-am", name)
    git("merge", "alice")
    site.trust(TWO + "alice {alice}\nbob {bob}")
    for command in ("verify", "scan"):
        run = site.check(command=command)
        assert run.code == 2 and "marks a merge conflict" in run.err
    lines = site.list.read_text().splitlines(keepends=True)
    site.list.write_text("".join(line for line in lines if line[0] not in "<=>"))
    site.admits()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", " \t\n\n").rstrip().encode(),
        lambda text: text.replace(ID, f"'{ID.upper()}'").encode(),
        lambda text: text.replace(HEADER, f"tf-fingerprint-approved 1\n{HEADER}").encode(),
        lambda text: ("# Gepr\xfcft\n" * 3000).encode("cp1252") + text.encode(),
    ],
)
def test_files_as_people_save_them(site, resave):
    site.trust(TWO + "zo\xeb {alice}\nbob {bob}\n")
    site.sign("alice", "--reason", "na\xefve # sshsig:x \n")
    for file in (site.list, site.signers):
        file.write_bytes(resave(file.read_text(encoding="utf-8")))
    site.refuses("1 of the 2 people")
    site.sign("bob")
    site.admits()


def test_a_line_is_found_wherever_a_block_ends(site, monkeypatch):
    site.sign("alice")
    line = site.list.read_text().removeprefix(HEADER)
    monkeypatch.setattr(lockfile, "_SEARCH_BYTES", 2 * len(line))
    for padding in range(0, len(line) + 99, 7):
        site.list.write_text(f"{HEADER}#{' ' * padding}\n# {line}{line}{OTHER_ID} # {ID}")
        with open(site.list, "rb") as file:
            assert len(lockfile.search_signed_list(file, [ID])[ID]) == 1
    site.list.write_text(f"{HEADER}# {line}")
    site.refuses("is not on the approved list")


@pytest.mark.parametrize("header", ["", "tf-fingerprint-approved 1\n", "tf-fingerprint-lock 3\n"])
def test_another_header_admits_nothing(site, header):
    site.sign("alice")
    site.edit(HEADER, header)
    site.refuses("an entry is not signed")


@pytest.mark.parametrize("listed", [ID, [ID]])
def test_inline_fingerprints_admit_nothing(site, listed):
    assert not tfe.verify(AFFINE, approved=listed, signers=site.signers)
    assert not tfe.verify(LOOKUP, approved=listed, signers=site.signers)


def test_a_plain_list_is_not_given_a_header(site):
    site.list.write_text(f"{OTHER_ID}\n")
    run = cli("approve", AFFINE, "--list", site.list, "--sign", site.keys / "alice")
    assert run.code == 2 and "plain list" in run.err and site.list.read_text() == f"{OTHER_ID}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "names no signer"),
        ("{alice}", "line 1 is not a name"),
        ("alice {alice}\nbob ssh-ed25519 AAAA", "key on line 2 is malformed"),
        ("alice {alice}\nbob namespaces=git {bob}", "line 2 has the option"),
        ('alice valid-before="2027-01-01" {alice}', "line 1 has the option"),
        ('alice valid-before="29990101", {alice}', "line 1 has the option"),
        ("*@example.com {alice}", "names no one person"),
        ("<<<<<<< HEAD\nalice {alice}", "line 1 marks a merge conflict"),
        ("alice {alice}\n# tf-fingerprint: require two", "not 1 or more"),
        ("alice {alice}\n# tf-fingerprint: require 0", "not 1 or more"),
        ("alice {alice}\n# tf-fingerprint: requires 2", "is no rule"),
        ("alice {alice}\n# tf-fingerprint require 2", "is no rule"),
        ("alice {alice}\n#TF_fingerprint : require 2", "is no rule"),
        ("alice {alice} # tf-fingerprint: require 2", "is no rule"),
        ("alice {alice}\n# tf-fingerprint: revoked fp1:0e090bc8", "only the start"),
        ("alice {alice}\n# tf-fingerprint-ext: require 2", "is no rule"),
        ("alice {alice}\n# tf-fingeprint require 2", "is no rule"),
        ("alice {alice}\n# tf\u2011fingerprint: require 2", "is no rule"),
        ("alice {alice}\n# fingerprint: revoked " + ID, "is no rule"),
        ("alice {alice}\n# " + ID + " is Revoked", "is no rule"),
    ],
)
def test_a_malformed_signers_file(site, text, words):
    site.sign("alice")
    site.trust(text)
    run = site.check()
    assert run.code == 2 and words in run.err and str(site.signers) in run.err


@pytest.mark.parametrize("damage", [lambda s: s[:-9], lambda s: s[:80], lambda s: "", str.upper])
def test_a_malformed_signature_stops_even_a_model_that_has_a_good_one(site, damage):
    site.sign("alice")
    site.sign("bob")
    signature = site.list.read_text().split("sshsig:")[-1].strip()
    site.edit(signature, damage(signature))
    run = site.check()
    assert run.code == 2 and f"a signature of {ID} is malformed" in run.err
    assert site.check(command="scan").code != 0


@pytest.mark.parametrize("value", ["", " ", "absent", "."])
def test_a_wrong_value_admits_nothing(site, value, monkeypatch, tmp_path):
    site.sign("alice")
    commands = [["verify", AFFINE], ["scan", AFFINE], ["promote", AFFINE, tmp_path / "out"]]
    for command in commands:
        assert cli(*command, "--approved", site.list, "--signers", value).code == 2
    monkeypatch.setenv("TF_FINGERPRINT_SIGNERS", value)
    for command in commands:
        assert cli(*command, "--approved", site.list).code == 2
    with pytest.raises(tfe.FingerprintError, match="signers file is 'None'"):
        tfe.verify(AFFINE, approved=site.list, signers=None)


def test_signers_need_a_list(site, monkeypatch, tmp_path):
    for command in (["verify", AFFINE], ["scan", AFFINE], ["verify", AFFINE, "--expect", ID]):
        assert "only a signed list" in cli(*command, "--signers", site.signers).err
    monkeypatch.setenv("TF_FINGERPRINT_SIGNERS", str(site.signers))
    assert cli("verify", AFFINE).code == 0
    assert cli("verify", AFFINE, "--expect", ID).code == 2
    assert cli("promote", AFFINE, tmp_path / "out", "--expect", ID).code == 2


def test_an_argument_does_not_lift_the_variable(site, monkeypatch, tmp_path):
    site.sign("alice")
    (tmp_path / "stricter").write_text(f"bob {public(site.keys / 'bob')}")
    monkeypatch.setenv("TF_FINGERPRINT_SIGNERS", str(tmp_path / "stricter"))
    site.refuses("stricter accepts")


def test_without_ssh_keygen(site, monkeypatch):
    site.sign("alice")
    monkeypatch.setenv("PATH", "")
    for run in (site.check(), cli("approve", AFFINE, "--list", site.list, "--sign", "key")):
        assert run.code == 2 and "need ssh-keygen" in run.err


def test_a_process_that_ignores_its_children_still_checks(site):
    site.sign("alice", "--reason", "fine")
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        site.admits()
        site.edit("fine", "good")
        site.refuses("does not fit its line")
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.mark.parametrize(
    "options",
    [["--sign", ""], ["--sign", "absent"], ["--scope", "a"], ["--sign", "k", "--scope", "a,b"]],
)
def test_a_wrong_option_approves_nothing(site, options):
    assert cli("approve", AFFINE, "--list", site.list, *options).code == 2
    assert not site.list.exists()


def test_signing_again_adds_a_line_only_if_the_first_is_spoiled(site):
    site.sign("ecdsa", "--reason", "fine")
    assert site.sign("ecdsa", "--by", "another name").out.startswith("PRESENT")
    site.edit("fine", "good")
    assert site.sign("ecdsa").out.startswith("APPROVED")


def test_a_short_entry_is_upgraded_and_signed(site):
    model = RELEASE / "models/keras2_gru"
    found = tfe.compute_fingerprint(model)
    site.list.write_text(f"tf-fingerprint-approved 1\n{found.id}  # reviewed in May\n")
    site.sign("alice", model=model)
    assert site.list.read_text().startswith(f"{HEADER}{found}  # reviewed in May\n{found}  # ")
    assert site.check(model).code == 0


def test_a_list_never_grows_past_what_can_be_read(site, monkeypatch):
    site.sign("alice")
    before = site.list.read_bytes()
    monkeypatch.setattr(limits, "LOCK_BYTES", len(before))
    assert cli("approve", LOOKUP, "--list", site.list).code == 2
    assert site.list.read_bytes() == before
    monkeypatch.setattr(limits, "LOCK_BYTES", len(before) - 1)
    assert "past the limit" in site.check().err


def test_a_scan_takes_its_list_to_other_machines(site):
    site.sign("alice")
    sent = pickle.dumps(parse_options(False, False, False, False, (), site.list, site.signers, ...))
    site.list.unlink()
    assert pickle.loads(sent).policy.expected[0].match([tfe.read_fingerprint(AFFINE)]) == ID


def test_the_log_names_only_verified_signers(site, monkeypatch, tmp_path):
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    site.sign("alice", "--by", "the boss")
    cli("approve", AFFINE, "--list", site.list, "--by", "bob")
    tfe.promote(AFFINE, tmp_path / "checked", approved=site.list, signers=site.signers)
    tfe.promote(AFFINE, tmp_path / "unchecked", approved=site.list)
    text = (tmp_path / "log").read_text()
    signed, unsigned, checked, unchecked = map(json.loads, text.splitlines())
    assert signed["key"].startswith("SHA256:") and unsigned["key"] is None
    assert (checked["signers"], checked["remark"]) == (["alice"], signed["remark"])
    assert unchecked["signers"] == [] and "sshsig" not in text


OF_2_0 = RELEASE.parent / "2.0"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("1.0/models/affine", ""),
        ("1.2/kinds/tflite/int8.tflite", ""),
        ("1.2/kinds/tflite/dense.tflite", "is revoked in the signers file"),
        ("1.0/models/lookup", "an entry is not signed"),
    ],
)
def test_a_released_signed_list_holds(path, cause):
    model, listed = RELEASE.parent / path, OF_2_0 / "approved.txt"
    report = tfe.verify(model, approved=listed, signers=OF_2_0 / "allowed_signers")
    assert [cause in problem.cause for problem in report.problems] == ([True] if cause else [])
    assert tfe.verify(model, approved=listed)
