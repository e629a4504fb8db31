"""Prints lines, JSON, problems and notes, and names the exit codes.

Colour and the progress bar appear only on a terminal.
"""

import contextlib
import errno
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

from tf_fingerprint_ext.errors import FingerprintError, FingerprintMismatchError, Problem
from tf_fingerprint_ext.support.progress import listener
from tf_fingerprint_ext.text import printable, shown_path, without_secrets

GOOD, BAD, CAUTION, PLAIN, HEADING = "green", "bold red", "yellow", "", "bold"
_PATIENCE_SECONDS = 0.3


def _is_open(stream: TextIO | None) -> bool:
    return stream is not None and not stream.closed


def is_terminal(stream: TextIO) -> bool:
    return _is_open(stream) and stream.isatty() and os.environ.get("TERM") != "dumb"


def _print(text: str, stream: TextIO) -> None:
    """A reader that has gone, as after `| head`, does not change the verdict."""
    if not _is_open(stream):
        return
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        with contextlib.suppress(OSError):  # Python would try to flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and error.errno not in (errno.EPIPE, errno.EBADF, errno.EINVAL):
            reason = f"Cannot write the output: {error.strerror}. Check where it is redirected."
            raise FingerprintError(reason) from error


def _fit_to_print(value: Any) -> Any:
    if isinstance(value, str):
        value = without_secrets(value)
        # Under an ASCII locale, Python spells each byte of a UTF-8 name as a lone surrogate.
        with contextlib.suppress(UnicodeError):
            return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    if isinstance(value, dict):
        return {_fit_to_print(key): _fit_to_print(item) for key, item in value.items()}
    return [_fit_to_print(item) for item in value] if isinstance(value, (list, tuple)) else value


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._console: Any = None
        if not as_json and is_terminal(sys.stdout) and not os.environ.get("NO_COLOR"):
            from rich.console import Console  # Late, since start-up time counts in scripts.

            self._console = Console(
                soft_wrap=True, markup=False, emoji=False, highlight=False, no_color=False
            )

    def line(self, text: str = "", lead: str = "", style: str = PLAIN) -> None:
        """Prints `lead` in `style`, then `text`. With `--json` it prints nothing."""
        if self.as_json:
            return
        lead, text = printable(lead), printable(text)
        if self._console is None:
            _print(lead + text, sys.stdout)
        else:
            from rich.text import Text

            self._console.print(Text.assemble((lead, style), text))

    def document(self, value: Any) -> None:
        if self.as_json:
            _print(json.dumps(_fit_to_print(value), indent=2), sys.stdout)

    def error(self, message: str) -> None:
        lines = "\n".join(map(printable, message.split("\n")))
        _print(f"tf-fingerprint: {lines}", sys.stderr)


@contextlib.contextmanager
def progress(title: str) -> Iterator[None]:
    """Shows a bar on a terminal once the work within has taken long enough to wonder about."""
    started, lock = time.monotonic(), threading.Lock()
    bar: Any = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        with lock:
            if bar is None and time.monotonic() - started > _PATIENCE_SECONDS:
                bar = stack.enter_context(_bar(title))
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with contextlib.ExitStack() as stack:
        stack.callback(listener.reset, listener.set(advance if is_terminal(sys.stderr) else None))
        yield


def _bar(title: str) -> Any:
    from rich import progress as rich_progress
    from rich.console import Console

    bar = rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(printable(title)[-40:], total=None)
    return bar


FINE, FAILED, UNABLE = 0, 1, 2
_MOST_PROBLEMS = 50

Outcome = tuple[int, dict[str, Any]]  # The exit code, and the JSON document.


def failure(error: FingerprintError, out: Output) -> Outcome:
    out.error(str(error))
    problems = error.problems if isinstance(error, FingerprintMismatchError) else ()
    document = {"ok": False, "error": str(error), "problems": [p.to_dict() for p in problems]}
    return FAILED if isinstance(error, FingerprintMismatchError) else UNABLE, document


def print_problems(problems: tuple[Problem, ...], out: Output) -> None:
    for problem in problems[:_MOST_PROBLEMS]:
        out.line(f"  {problem}")
    if len(problems) > _MOST_PROBLEMS:
        out.line(f"  ... and {len(problems) - _MOST_PROBLEMS:,} more; --json lists them all.")


def print_notes(notes: Iterable[str], out: Output) -> None:
    for note in notes:
        out.line(note, "  note: ", CAUTION)


def each(paths: list[str], out: Output, run: Callable[[str], Outcome]) -> Outcome:
    """One bad path does not stop the others. The exit code is the worst."""
    codes, documents = [], []
    for path in paths:
        try:
            code, document = run(path)
        except FingerprintError as error:
            code, document = failure(error, out)
        codes.append(code)
        documents.append({"path": shown_path(path), **document})
    # A single model's keys also stand at the top, so that `jq .id` works in the common case.
    top = documents[0] if len(documents) == 1 else {}
    return max(codes), {**top, "ok": max(codes) == FINE, "models": documents}
