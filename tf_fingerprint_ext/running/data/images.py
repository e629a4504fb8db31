"""A folder of images. Its subfolders, in the order of their names, are the classes, as in Keras."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tf_fingerprint_ext.errors import UsageError
from tf_fingerprint_ext.models.decoding import Array
from tf_fingerprint_ext.models.model import TensorSpec
from tf_fingerprint_ext.running.arrays import STRING, Batch, specs_text
from tf_fingerprint_ext.running.data.source import (
    OWN_LABELS,
    UNNAMED,
    MisfitError,
    Source,
    Specs,
    reading,
)
from tf_fingerprint_ext.support import progress
from tf_fingerprint_ext.support.optional import library
from tf_fingerprint_ext.text import count, printable, quoted

_SUFFIXES = (".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_MODES = {1: "L", 3: "RGB", 4: "RGBA", None: "RGB"}  # By the number of channels.
_CHUNK_ROWS = 32
_DEEP_MODES = ("I", "F")  # The first letters of those with more than 8 bits.
_UNSTATED = TensorSpec(UNNAMED.format(0), "float32", (None, None, None, 3))


class ImageFolder(Source):
    def __init__(self, path: str) -> None:
        super().__init__(printable(path))
        self._root = Path(path)
        with reading(self.where, "Check its permissions and its links."):
            self.class_names = [entry.name for entry in _entries(self._root) if entry.is_dir()]
            files = _files_below(self._root, ())
        self._files = [file for file in files if file.suffix.lower() in _SUFFIXES]
        if not self._files and any(file.suffix == ".parquet" for file in files):
            raise UsageError(
                f"{self.where} is a folder of Parquet files. Give one file, or in Python the "
                "DataFrame from `pandas.read_parquet`."
            )
        if not self._files:
            raise UsageError(
                f"There is no image in {self.where}. Give {', '.join(_SUFFIXES)} files."
            )
        if skipped := len(files) - len(self._files):
            self.notes.append(f"The folder also has {count(skipped, 'file')} of other kinds.")

    def has(self, name: str) -> bool:
        """It has labels only if every image lies in a subfolder."""
        return name == OWN_LABELS and all(file.parent != self._root for file in self._files)

    def chunks(self, specs: Specs, labels: Sequence[str]) -> Iterator[Batch]:
        spec = self._image_input([_UNSTATED] if specs is None else specs)
        if OWN_LABELS in labels:
            self._require_images_of_each_class()
        has_one_size = spec.dtype == STRING or None not in (spec.shape or ())[1:]
        step = _CHUNK_ROWS if has_one_size else 1
        if spec.dtype != STRING:
            self.notes.append("The images were given as values from 0 to 255.")
        classes = {name: number for number, name in enumerate(self.class_names)}
        advance = progress.meter(sum(file.stat().st_size for file in self._files))
        for start in range(0, len(self._files), step):
            files = self._files[start : start + step]
            chunk = {spec.name: np.stack([_read(file, spec) for file in files])}
            if OWN_LABELS in labels:
                folders = [file.relative_to(self._root).parts[0] for file in files]
                chunk[OWN_LABELS] = np.array([classes[name] for name in folders])
            yield chunk
            advance(sum(file.stat().st_size for file in files))

    def _require_images_of_each_class(self) -> None:
        filled = {file.relative_to(self._root).parts[0] for file in self._files}
        for name in self.class_names:
            if name not in filled:
                raise UsageError(
                    f"The subfolder {quoted(name)} of {self.where} has no image, so its class "
                    f"cannot be judged. Give it {', '.join(_SUFFIXES)} files."
                )

    def _image_input(self, specs: Sequence[TensorSpec]) -> TensorSpec:
        if len(specs) == 1:
            shape = specs[0].shape or ()
            has_channels = len(shape) == 4 and (shape[3] in _MODES or shape[1] in _MODES)
            if specs[0].dtype == STRING or len(shape) == 3 or has_channels:
                return specs[0]
        raise MisfitError(
            f"{self.where} holds images, but the model takes {specs_text(specs)}. Give arrays of "
            "those shapes in an .npz file."
        )


def _entries(folder: Path) -> list[Path]:
    """Without hidden ones, and without the folder that macOS adds to a zip file."""
    names = sorted(entry.name for entry in folder.iterdir())
    return [folder / name for name in names if not name.startswith(".") and name != "__MACOSX"]


def _files_below(folder: Path, parents: tuple[Path, ...]) -> list[Path]:
    """Follows links. `parents` are the real paths of the folders that led here."""
    real_path = folder.resolve()
    if real_path in parents:
        raise ValueError("a link leads back to a folder that holds it")
    files, deeper_files = [], []
    for entry in _entries(folder):
        if entry.is_dir():
            deeper_files += _files_below(entry, (*parents, real_path))
        else:
            files.append(entry)
    return files + deeper_files


def _read(file: Path, spec: TensorSpec) -> Array:
    """Decodes and resizes it as `keras.utils.load_img` does, with no need for Keras."""
    if spec.dtype == STRING:
        with reading(printable(str(file)), "Check its permissions."):
            return np.array(file.read_bytes(), object)
    shape = (spec.shape or ())[1:]
    is_channels_first = len(shape) == 3 and shape[2] not in _MODES
    if is_channels_first:
        channels, height, width = shape
    else:
        height, width, channels = (*shape, 1)[:3]
    pillow = library(
        "PIL.Image", "Reading images", "Pillow. Install tf_fingerprint_ext with the extra [data]."
    )
    with reading(printable(str(file)), "Fix or remove it."), pillow.open(file) as image:
        if image.mode.startswith(_DEEP_MODES):
            raise UsageError(
                f"{printable(str(file))} has more than 8 bits for each pixel, and its scale is not "
                "known. Give the values that the model takes in an .npy file."
            )
        size = width or image.width, height or image.height
        pixels = np.asarray(image.convert(_MODES[channels]).resize(size, pillow.BILINEAR))
    if len(shape) == 2:
        return pixels
    with_channels = np.atleast_3d(pixels)
    return with_channels.transpose(2, 0, 1) if is_channels_first else with_channels
