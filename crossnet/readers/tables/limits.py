"""Refusing a table that memory cannot hold, before it is unpacked."""

import gzip
import io
from pathlib import Path

from crossnet.errors import CrossnetError
from crossnet.memory import free_memory

# At its peak, reading holds a table's text four times, and about 80 bytes for each row.
COPIES, ROW_BYTES = 4, 80
# Tables of links pack to a third or a tenth. A small file may pack as well as it likes.
MAX_EXPANSION, SMALL_BYTES = 100, 2**28
MAX_CELLS = 50_000_000  # in a workbook, counting the empty cells among the filled ones
MAX_COLUMNS, MAX_LINE = 1_000_000, 2**24
CHUNK_BYTES = 2**22


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzipped."""
    free, content, rows = free_memory(), io.BytesIO(), 0
    check_memory(path, path.stat().st_size, 0, free)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            content.write(chunk)
            rows += chunk.count(b"\n")
            check_memory(path, content.tell(), rows, free)
            check_expansion(path, content.tell())
    return content.getvalue()


def check_memory(path: Path, size: int, rows: int, free: int) -> None:
    if COPIES * size + ROW_BYTES * rows > free:
        raise CrossnetError(
            f"{path}: too large for the {free / 1e9:.1f} GB of memory that are free; reading takes "
            f"{COPIES} times a table's unpacked size, and {ROW_BYTES} bytes for each row"
        )


def check_expansion(path: Path, size: int) -> None:
    if size > SMALL_BYTES and size > MAX_EXPANSION * path.stat().st_size > 0:
        raise CrossnetError(
            f"{path}: unpacks to over {MAX_EXPANSION} times its size, which is the limit; "
            "if it is sound, give it as a plain .csv"
        )
