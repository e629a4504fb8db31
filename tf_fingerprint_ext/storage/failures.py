"""Tells apart the ways in which a remote store fails, and says what to do about each."""

from collections.abc import Iterator

from tf_fingerprint_ext.errors import StorageError
from tf_fingerprint_ext.storage.tree import cannot
from tf_fingerprint_ext.text import without_secrets

# By name, since the clients that define them may not be installed.
_NO_CREDENTIALS = frozenset(
    {
        "CredentialRetrievalError",
        "DefaultCredentialsError",
        "NoCredentialsError",
        "PartialCredentialsError",
        "ProfileNotFound",
        "RefreshError",
        "TokenRetrievalError",
        "UnauthenticatedError",
    }
)
_LOG_IN = {
    "s3": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a public bucket, "
    """set FSSPEC_S3='{"anon": true}'""",
    "gs": "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _has_status(error: BaseException, *codes: int) -> bool:
    for cause in _causes(error):
        # aiohttp has both attributes, and warns when `code` is read.
        name = "status" if hasattr(cause, "status") else "code"
        if getattr(cause, name, None) in codes:
            return True
    return False


def _lacks_credentials(error: BaseException) -> bool:
    names = {type(cause).__name__ for cause in _causes(error)}
    return bool(names & _NO_CREDENTIALS) or _has_status(error, 401)


def _is_denied(error: BaseException) -> bool:
    denied = isinstance(error, PermissionError) or type(error).__name__ == "PermissionDeniedError"
    return denied or _has_status(error, 403) or str(error).startswith("Forbidden")


def is_final(error: BaseException) -> bool:
    """Whether asking again is of no use."""
    return _lacks_credentials(error) or _is_denied(error)


def is_taken(error: BaseException) -> bool:
    """Whether a conditional write lost to another."""
    texts = " ".join(map(str, _causes(error)))
    words = ("PreconditionFailed", "ConditionalRequestConflict", "pre-conditions")
    lost = _has_status(error, 412) or any(word in texts for word in words)
    return lost or isinstance(error, FileExistsError)


def hides_a_failure(error: OSError) -> bool:
    """fsspec's HTTP client reports every failure as a missing file, with the truth as its cause."""
    cause = error.__cause__
    return type(cause).__module__.startswith("aiohttp") and not _has_status(error, 404, 410)


def explain(action: str, url: str, error: BaseException) -> StorageError:
    shown = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
    detail = without_secrets(str(shown).strip() or type(shown).__name__)
    if query := url.partition("?")[2]:  # A client may quote it without the start of the URL.
        detail = detail.replace(query, "***")
    detail = detail.split("\n")[0][:300].rstrip(".")
    if _lacks_credentials(error):
        scheme = {"s3a": "s3", "gcs": "gs"}.get(scheme := url.partition(":")[0], scheme)
        remedy = _LOG_IN.get(scheme, "Give the client credentials, as its own docs describe")
        return cannot(action, url, f"there are no usable credentials ({detail})", remedy)
    if _is_denied(error):
        remedy = "Use credentials that have the permission to list the folder and to "
        remedy += "read its files" if action in ("read", "list") else f"{action} its files"
        return cannot(action, url, f"access was denied ({detail})", remedy)
    remedy = "This says nothing about the model. Check the URL and the connection, and try again"
    return cannot(action, url, f"the storage failed ({detail})", remedy)
