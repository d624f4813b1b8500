"""Replies that are far larger than any model's."""

import gzip

from tests.support.server import Raw

LIMIT = "limit of 8 MB"


def gzipped_reply(megabytes=1500):
    """A thousandth of the size that it unpacks to."""
    packed = gzip.compress(b" " * 10**6) * megabytes
    return Raw(200, packed, {"content-encoding": "gzip"})


def packed_twice(content):
    """Zeros after a gzip stream are skipped, so no limit on what comes out would stop these."""
    layers = gzip.compress(gzip.compress(content) + bytes(10**7))
    return Raw(200, layers, {"content-encoding": "gzip, gzip"})


def many_values(count):
    """Each takes some 20 times its text once it is parsed."""
    return Raw(200, gzip.compress(b"[" + b"{}," * count + b"0]", 1), {"content-encoding": "gzip"})
