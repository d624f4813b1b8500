"""What a policy records of the documents that it was measured on."""

from collections.abc import Mapping
from typing import NamedTuple

from demur.stored import digest

_SAMPLE = 32


class Collection(NamedTuple):
    # It changes with any file.
    digest: str
    # The lowest hashes of the files' names and contents. After edits, some of them remain.
    sample: str

    @classmethod
    def of(cls, contents: Mapping[str, str]) -> "Collection":
        """`contents` has a hash of each file by its path, which is empty if it was not read."""
        read = {name: content for name, content in contents.items() if content}
        hashes = sorted({*read.values(), *map(digest, read)})
        return cls(digest(read)[:16], " ".join(one[:8] for one in hashes[:_SAMPLE]))

    def is_akin_to(self, other: "Collection") -> bool:
        """Whether it may be the same collection, edited."""
        return not set(self.sample.split()).isdisjoint(other.sample.split())
