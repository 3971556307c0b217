"""A fit as one versioned .npz file: a JSON header and plain arrays. See docs/saving.md."""

import errno
import json
import os
import stat
from contextlib import nullcontext
from io import BytesIO
from typing import IO, Any, TypeVar

import numpy as np

from .._util.validation import require
from .codec import Arrays, Decoder, encode
from .migration import STEPS

FORMAT = "imputed-lasso-fit"
VERSION = len(STEPS) + 1

#: A path, or a file that is open in binary mode.
File = str | os.PathLike[str] | IO[bytes]
Saved = TypeVar("Saved")

_PATHS = (str, bytes, os.PathLike)


def write(fit: object, file: File) -> None:
    arrays: dict[str, Any] = {}
    record = encode(fit, "fit", arrays)
    header = json.dumps(
        {"format": FORMAT, "version": VERSION, "arrays": sorted(arrays), "fit": record}
    )
    try:
        Decoder(arrays).decode(type(fit), json.loads(header)["fit"], "fit")
    except ValueError as error:
        raise TypeError(f"This fit cannot be saved, as it would not load: {error}") from error
    arrays["header"] = np.frombuffer(header.encode(), np.uint8)
    if not isinstance(file, _PATHS):
        np.savez(file, **arrays)
        return
    try:
        _replace(os.path.realpath(os.fsdecode(file)), arrays)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(file)) from None


def _replace(target: str, arrays: dict[str, Any]) -> None:
    """Write beside the target and then rename, so that a failure leaves an older file whole."""
    older = os.stat(target) if os.path.exists(target) else None
    if older and not stat.S_ISREG(older.st_mode):
        code = errno.EISDIR if stat.S_ISDIR(older.st_mode) else errno.EINVAL
        raise OSError(code, "Not a regular file")
    # A rename needs no leave from the file, and `access` grants root everything.
    if older and not (older.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "The file is read-only")
    mode = stat.S_IMODE(older.st_mode) if older else 0o666
    scratch = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(scratch, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        if older:
            os.chmod(scratch, mode)  # which the umask may have narrowed
        os.replace(scratch, target)
    finally:
        if os.path.exists(scratch):
            os.remove(scratch)


def read(cls: type[Saved], file: File) -> Saved:
    name = os.fsdecode(file) if isinstance(file, _PATHS) else "The file"
    with open(file, "rb") if isinstance(file, _PATHS) else nullcontext(file) as stream:
        if not isinstance(stream.read(0), bytes):
            raise TypeError('The file must be open in binary mode, as by open(path, "rb").')
        source = stream if stream.seekable() else BytesIO(stream.read())
        try:
            archive = np.lib.npyio.NpzFile(source, allow_pickle=False)
            header = json.loads(archive["header"].tobytes())
            require(header["format"] == FORMAT and header["version"] >= 1, "header")
            if header["version"] <= VERSION:
                require(archive.zip is not None and archive.zip.testzip() is None, "checksum")
                return _restore(cls, header, {key: archive[key] for key in header["arrays"]})
        # zipfile and numpy report damage through a dozen unrelated exception types.
        except Exception as error:
            raise ValueError(f"{name} is damaged or is not a saved fit: {error}") from error
    raise ValueError(
        f"{name} has format version {header['version']}, which is newer than the "
        f"version {VERSION} that this nanlasso reads. Upgrade nanlasso."
    )


@np.errstate(over="raise", invalid="raise")
def _restore(cls: type[Saved], header: dict[str, Any], arrays: Arrays) -> Saved:
    record = header["fit"]
    for step in STEPS[header["version"] - 1 :]:
        record = step(record, arrays)
    decoder = Decoder(arrays)
    fit = decoder.decode(cls, record, "fit")
    for part in decoder.objects:
        if hasattr(part, "validate"):
            part.validate()
    return fit
