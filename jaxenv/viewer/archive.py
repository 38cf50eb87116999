"""The container of a replay: a zip of NumPy arrays, one of which is a JSON header."""

import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from jaxenv.kit import require_int
from jaxenv.kit.outputs import FileKind

FORMAT = "jaxenv replay"
"""What a replay's header calls the kind of file."""

FORMAT_VERSION = 2
"""The version that is written, and the newest that is read."""

MAX_BYTES = 256 * 2**20
"""The most that a file may take, and also its arrays once they are unzipped."""


MAX_STEPS = 10**6
"""The longest episode that a file may hold."""

_MIB = 2**20
_ZIP_SIGNATURE = b"PK\x03\x04"
_HEADER = "header.npy"
_ROOM_FOR_ZIP = 2**20  # for the names and headers of its members


def write_archive(file: BinaryIO, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Write named `arrays` and a `header` of JSON values, which gains the format and the checksums."""
    checksums = {name: _checksum(array) for name, array in arrays.items()}
    fields = {"format": FORMAT, "format_version": FORMAT_VERSION, **header, "checksums": checksums}
    members = {**arrays, "header": np.frombuffer(json.dumps(fields).encode(), np.uint8)}
    if sum(array.nbytes for array in members.values()) > MAX_BYTES - _ROOM_FOR_ZIP:
        raise ValueError(f"The replay is too large to save: the limit is {MAX_BYTES // _MIB} MiB")
    np.savez_compressed(file, allow_pickle=False, **members)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the other arrays. From format 2 on, they are known to be all that was written."""
    if path.stat().st_size > MAX_BYTES:
        raise _too_large()
    with path.open("rb") as file:
        archive = _open(io.BytesIO(file.read(MAX_BYTES)))
    header = _read_header(archive)
    version = require_int("format_version", header.get("format_version"), 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"it is in a newer format, version {version}, and this jaxenv reads up to {FORMAT_VERSION}"
        )
    names = [name for name in archive.namelist() if name != _HEADER]
    arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    if version > 1:
        _require_checksums(header.get("checksums"), arrays)
    return header, arrays


def _is_replay(file: BinaryIO) -> bool:
    try:
        _read_header(_open(file))
    except ValueError:
        return False
    return True


REPLAY = FileKind("a jaxenv replay", _is_replay)


def _open(file: BinaryIO) -> zipfile.ZipFile:
    start = file.read(len(_ZIP_SIGNATURE))
    if not _ZIP_SIGNATURE.startswith(start):  # a shorter file may be a replay that was cut short
        raise ValueError("not a jaxenv replay")
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        raise ValueError("the replay is cut short, or its end is damaged") from None
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise _too_large()
    return archive


def _read_header(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _HEADER not in archive.namelist():
        raise ValueError("not a jaxenv replay")
    text = _read_array(archive, _HEADER).tobytes()
    try:
        header = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the replay is damaged: its header is not JSON: {error}") from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("not a jaxenv replay")
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    member = archive.getinfo(name)
    # With its other methods, zipfile does not keep to the size that a member claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"the replay is damaged: {name} is compressed in an unknown way")
    try:
        with archive.open(member) as file:
            content = file.read(member.file_size)  # to its end, at which its checksum is compared
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (
        zipfile.BadZipFile,
        zlib.error,
        tokenize.TokenError,
        EOFError,
        MemoryError,
        RuntimeError,
        ValueError,
    ) as error:
        raise ValueError(f"the replay is damaged: {error}") from None


def _require_checksums(checksums: object, arrays: Mapping[str, np.ndarray]) -> None:
    if not isinstance(checksums, dict):
        raise ValueError("the replay is damaged: it has no checksums")
    for name, checksum in checksums.items():
        if name not in arrays:
            raise ValueError(f"the replay is damaged: it has no {name!r}")
        if _checksum(arrays[name]) != checksum:
            raise ValueError(f"the replay is damaged: the checksum of {name} differs")


def _checksum(array: np.ndarray) -> int:
    form = f"{array.dtype.str}{list(array.shape)}"
    return zlib.crc32(array.tobytes(), zlib.crc32(form.encode()))


def _too_large() -> ValueError:
    return ValueError(f"too large: a replay may take at most {MAX_BYTES // _MIB} MiB, also when unzipped")
