"""How far a PDF's streams unpack. pdfium sets no limit, and aborts when memory runs out."""

import re
import zlib
from contextlib import suppress

from demur.documents.readers.limits import check_limit

# Without its pictures: for any file, and for each byte of a larger one.
_BYTES, _BYTES_PER_BYTE = 10_000_000, 100
_STREAM = re.compile(rb"stream(?<!endstream)(?:\r\n?|\n)")
# Reading text unpacks no picture, and a blank one packs a thousandfold.
_NOT_UNPACKED = re.compile(rb"/Subtype\s*/Image|/Type\s*/EmbeddedFile")
_LONGEST_DICTIONARY = 4096
_STEP = 16_384


def check_unpacked(data: bytes) -> None:
    limit = max(_BYTES, _BYTES_PER_BYTE * len(data))
    at = unpacked = 0
    while found := _STREAM.search(data, at):
        dictionary = data[max(at, found.start() - _LONGEST_DICTIONARY) : found.start()]
        at = found.end()
        if _NOT_UNPACKED.search(dictionary.rpartition(b"endobj")[2]):
            continue
        inflater = zlib.decompressobj()
        with suppress(zlib.error):  # it is not packed in this way
            while not inflater.eof and (step := data[at : at + _STEP]):
                unpacked += len(inflater.decompress(step))
                at += len(step) - len(inflater.unused_data)
                check_limit(unpacked, limit, "bytes once unpacked, the limit for its size")
