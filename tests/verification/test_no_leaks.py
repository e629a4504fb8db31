"""A URL's password and query appear in no output, error, log or list."""

import functools
import http.server
import shutil
import threading
import traceback

import pytest

import tf_fingerprint_ext as tfe
from tests.kind_files import KINDS
from tests.support import OTHER_ID, cli
from tf_fingerprint_ext.cli.main import main
from tf_fingerprint_ext.text import shown_path, without_secrets

SECRETS = ("hunter2", "s3cr3t")


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if "sig=s3cr3t" not in self.path or "Authorization" not in self.headers:
            return self.send_error(403)
        return self.send_error(500) if "broken" in self.path else super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture(
    params=[
        ("ada:hunter2", "models"),
        ("ada:hunter2", "new models"),
        ("Ada L:hunter2 @ hunter2", "models"),
    ],
    ids=["plain", "a space in the path", "spaces in the password"],
)
def url(request, tmp_path, monkeypatch):
    pytest.importorskip("aiohttp")
    login, name = request.param
    folder = tmp_path / "www" / name
    folder.mkdir(parents=True)
    shutil.copy(KINDS / "recorded.keras", folder / "m.keras")
    (folder / "list.txt").write_text(OTHER_ID)
    (folder / "cut.keras").write_bytes((KINDS / "recorded.keras").read_bytes()[:900])
    shutil.make_archive(str(folder / "two"), "zip", KINDS, "tf2")
    monkeypatch.setenv("TF_FINGERPRINT_LOG", str(tmp_path / "log"))
    handler = functools.partial(Handler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{login}@127.0.0.1:{server.server_port}/{name}/{{}}?as=a; b&sig=s3cr3t".format
        server.shutdown()


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_commands(url, tmp_path, form):
    listed, model = tmp_path / "approved.txt", url("m.keras")
    runs = [
        (0, "approve", model, "--list", listed),
        (0, "verify", model, "--strict"),
        (0, "promote", model, tmp_path / "live.keras", "--approved", listed),
        (0, "revoke", model, "--list", listed),
        (0, "approve", model, "--list", listed),
        (0, "show", url("two.zip")),
        (0, "scan", url("two.zip")),
        (0, "diff", model, model),
        (1, "verify", model, "--approved", url("list.txt")),
        (1, "verify", url("cut.keras")),
        (2, "verify", url("absent.keras")),
        (2, "verify", url("broken.keras")),
        (2, "verify", model, "--approved", url("absent.txt")),
        (2, "approve", model, "--list", url("list.txt")),
    ]
    text = ""
    for code, *arguments in runs:
        run = cli(*arguments, *form)
        assert run.code == code, run
        text += run.out + run.err
    text += listed.read_text() + (tmp_path / "log").read_text()
    assert "/m.keras?***, approved" in listed.read_text()
    assert not [line for line in text.splitlines() if any(secret in line for secret in SECRETS)]


@pytest.mark.parametrize("name", ["cut.keras", "absent.keras", "broken.keras"])
def test_errors_and_their_causes(url, name):
    with pytest.raises(tfe.FingerprintError) as raised:
        tfe.compute_fingerprint(url(name))
    error = raised.value
    text = "".join(traceback.format_exception(error)) + repr(error) + repr(vars(error))
    assert name in text and not any(secret in text for secret in SECRETS)


def test_a_report(url):
    report = tfe.verify(url("m.keras"), approved=url("list.txt"))
    assert not any(secret in repr(report) + str(report.to_dict()) for secret in SECRETS)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://ada:p@ss/w0rd@host/m", "https://***@host/m"),
        ("https://TOKEN:@host/m", "https://***@host/m"),
        (f"https://aws:{'x' * 3000}@host/m", "https://***@host/m"),
        (
            "Cannot read https://TOKEN@host/m?a=1&b=2: no.",
            "Cannot read https://***@host/m?***: no.",
        ),
        ("'s3://key:secret@bucket/m?versionId=3'", "'s3://***@bucket/m?***'"),
        ("https://ada:12 open @ sesame@host/m", "https://***@host/m"),
        ("https://ada: sesame@host/m", "https://***@host/m"),
        ("https://ada:open?sesame@host/m", "https://***?***"),
        ("https://ada:pw@host/m?to=a@b&sig=1", "https://***@host/m?***"),
        ("http://[::1]:80/m?to=a@b&sig=1", "http://***?***"),
        ("https://host/new model?sig=1 is gone.", "https://host/new model?*** is gone."),
        ("ftp://a:b@host/old and ftp://a:b@host/new", "ftp://***@host/old and ftp://***@host/new"),
        ("gs://bucket: denied for ada@example.org. Expired?", None),
        ("http://host:8080/models/@team/m", None),
        ("abfs://container@account.dfs.core.windows.net/m", None),
        ("models:/ranker@champion", None),
        ("exports/what?.keras", None),
    ],
)
def test_only_secrets_are_hidden(text, shown):
    assert without_secrets(text) == (shown or text) == without_secrets(shown or text)


def test_a_path_is_shown_without_a_password_that_looks_like_a_query():
    assert shown_path("https://ada:open?sesame@host/m") == "https://***?***"


def test_a_wrong_argument(capsys):
    with pytest.raises(SystemExit):
        main(["show", "m", "https://ada:hunter2@host/m?sig=s3cr3t"])
    assert "arguments: https://***@host/m?***" in capsys.readouterr().err
