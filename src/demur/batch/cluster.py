"""Which Ray cluster to use. It is apart from `ray_data`, since importing Ray takes seconds."""

from dataclasses import dataclass

from demur.errors import InputError, require_extra


@dataclass(frozen=True)
class Cluster:
    address: str
    # None gives one to each GPU, or else to each node.
    workers: int | None = None

    def __post_init__(self) -> None:
        require_extra("ray", "ray")
        if self.workers is not None and self.workers < 1:
            raise InputError("--workers must be at least 1")
