"""A tree for an MLflow URI such as `models:/name/1`, which MLflow copies to a private folder."""

import importlib
import os
from dataclasses import dataclass
from typing import Any

from tf_fingerprint_ext.storage import private, tree
from tf_fingerprint_ext.storage.archives import ArchiveTree
from tf_fingerprint_ext.storage.tree import Blocks, Tree

_PREFIXES = ("models:/", "runs:/", "mlflow-artifacts:/")


def is_uri(text: str) -> bool:
    return text.startswith(_PREFIXES)


def read_only(uri: str) -> Exception:
    remedy = "Save and record the model in a folder, and then log it with MLflow"
    return tree.cannot("write", uri, "it belongs to MLflow", remedy)


@dataclass(frozen=True)
class MlflowTree(ArchiveTree):
    """Like an archive, it stands for the one model in it, and is never changed."""

    def write(self, name: str, blocks: Blocks, exclusive: bool = False) -> None:
        raise read_only(self._shown(name))

    def remove(self, name: str) -> None:
        raise read_only(self._shown(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return _download_again, (self.source[1], os.path.relpath(self.address, self.top))


def _download_again(uri: str, inner: str) -> Tree:
    return download(uri, "" if inner == "." else inner)


def download(uri: str, inner: str | None = None) -> Tree:
    """`inner` names a path from the top of the download, in place of the one that `uri` names."""
    try:
        artifacts = importlib.import_module("mlflow.artifacts")
    except ImportError as error:
        raise tree.cannot("open", uri, "MLflow is not installed", "Install mlflow") from error
    with private.filling(uri) as folder:
        try:
            path = artifacts.download_artifacts(artifact_uri=uri, dst_path=folder.address)
        except Exception as error:  # Each of MLflow's stores has errors of its own.
            remedy = "Check the URI, MLFLOW_TRACKING_URI and your credentials"
            raise tree.cannot("download", uri, error, remedy) from error
    path = os.path.realpath(path)
    top = path if os.path.isdir(path) else os.path.dirname(path)
    found = MlflowTree(uri, path if inner is None else top, folder.lease, (folder, uri), top)
    return found.at(inner) if inner else found
