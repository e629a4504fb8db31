"""Builds trees of released models."""

import shutil

from tests.support import RELEASE


def place(root, path, name="affine"):
    return shutil.copytree(RELEASE / "models" / name, root / path)


def touch(root, *paths, text="x"):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def place_checkpoint(root, prefix, name="affine"):
    """The variables of a SavedModel are a checkpoint."""
    (root / prefix).parent.mkdir(parents=True, exist_ok=True)
    for file in (RELEASE / "models" / name / "variables").iterdir():
        shutil.copy(file, root / (prefix + file.name.removeprefix("variables")))


def verdicts(run):
    return {model["path"]: model["ok"] for model in run.json["models"]}
