"""What a verifier finds for one claim."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    score: float
    # The places, in the index, of the excerpts that it was judged by.
    evidence: list[int]
    # Whether the verifier named them itself, or was only shown them.
    is_cited: bool = False
