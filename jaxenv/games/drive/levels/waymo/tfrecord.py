"""TensorFlow's container: each record is a length, its checksum, the content, and the content's checksum."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from jaxenv.games.drive.config.constants import MAX_BYTES, MIB

_HEAD, _TAIL = struct.Struct("<QI"), struct.Struct("<I")


def checksum(content: bytes) -> int:
    """A CRC-32C, turned and offset as the format asks."""
    crc: int = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def record_offsets(path: Path) -> Iterator[int]:
    """Where each record begins. The last may be a bad one, past which no other can be found."""
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        while True:
            yield offset
            file.seek(offset)
            try:
                offset += _HEAD.size + _length_in(file.read(_HEAD.size), offset) + _TAIL.size
            except ValueError:  # which `read_record` raises in its turn
                return
            if offset >= size:
                return


def read_record(path: Path, offset: int) -> bytes:
    """The content of the record there. A ValueError says what is wrong with a bad one."""
    with path.open("rb") as file:
        file.seek(offset)
        length = _length_in(file.read(_HEAD.size), offset)
        if length > MAX_BYTES:
            raise ValueError(f"too large: a scene may take at most {MAX_BYTES // MIB} MiB")
        content, tail = file.read(length), file.read(_TAIL.size)
    if len(tail) < _TAIL.size:
        raise ValueError(f"it is truncated: the file ends after {len(content):,} of its {length:,} bytes")
    if _TAIL.unpack(tail)[0] != checksum(content):
        raise ValueError("it fails its checksum, so it is damaged")
    return content


def _length_in(head: bytes, offset: int) -> int:
    if len(head) < _HEAD.size:
        raise ValueError("it is truncated: the file ends within its header")
    length, stored = _HEAD.unpack(head)
    if stored != checksum(head[:8]):
        meaning = "it is damaged, and no later record can be found" if offset else "this is no whole TFRecord"
        raise ValueError(f"its length fails its checksum, so {meaning}")
    return int(length)
