"""Writes lines or JSON, with colour and a progress bar only on a terminal."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any, TextIO

from tf_fingerprint_ext.scheme.content import on_progress
from tf_fingerprint_ext.support.text import printable

GOOD, BAD, CAUTION, PLAIN, HEADING = "green", "bold red", "yellow", "", "bold"
_PATIENCE_SECONDS = 0.3


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._console: Any = None
        if not as_json and _is_terminal(sys.stdout) and not os.environ.get("NO_COLOR"):
            from rich.console import Console  # Late, since start-up time counts in scripts.

            self._console = Console(soft_wrap=True, markup=False, emoji=False, highlight=False)

    def line(self, text: str = "", lead: str = "", style: str = PLAIN) -> None:
        """Prints `lead` in `style`, then `text`. With `--json` it prints nothing."""
        if self.as_json:
            return
        lead, text = printable(lead), printable(text)
        if self._console is None:
            print(lead + text, flush=True)
        else:
            from rich.text import Text

            self._console.print(Text.assemble((lead, style), text))

    def document(self, value: Any) -> None:
        if self.as_json:
            print(json.dumps(value, indent=2), flush=True)

    def error(self, message: str) -> None:
        lines = "\n".join(map(printable, message.split("\n")))
        print(f"tf-fingerprint: {lines}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(title: str) -> Iterator[None]:
    """Shows a bar on a terminal once the work within has taken long enough to wonder about."""
    started = time.monotonic()
    bar: Any = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - started > _PATIENCE_SECONDS:
            bar = _bar(title)
            stack.enter_context(bar)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with contextlib.ExitStack() as stack:
        stack.callback(
            on_progress.reset, on_progress.set(advance if _is_terminal(sys.stderr) else None)
        )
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
