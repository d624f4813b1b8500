"""What `demur serve` takes besides the model's flags."""

import math
from dataclasses import dataclass, field

from demur.core.question import require_text
from demur.errors import InputError
from demur.gateway.guard_settings import GuardSettings

_LONGEST_SHUTDOWN = 86_400


@dataclass(frozen=True)
class ServerSettings:
    host: str
    port: int
    database: str
    # Each is FILE or NAME=FILE.
    policies: tuple[str, ...]
    abstention: str | None
    audit_share: float
    retain_days: float | None
    allowed_hosts: tuple[str, ...]
    max_requests: int
    guard: GuardSettings | None = None
    reuse_answers: bool = False
    # It may hold a secret.
    webhook: str | None = field(default=None, repr=False)
    shutdown_timeout: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.audit_share <= 1:
            raise InputError(
                f"--audit-share is {self.audit_share:g}; give a share from 0 to 1, such as 0.1"
            )
        if self.retain_days is not None and not 0 < self.retain_days < math.inf:
            raise InputError(f"--retain is {self.retain_days:g}; give a number of days above 0")
        if not 0 <= (self.shutdown_timeout or 0) <= _LONGEST_SHUTDOWN:
            raise InputError(
                f"--shutdown-timeout is {self.shutdown_timeout:g}; "
                f"give seconds from 0 to {_LONGEST_SHUTDOWN}"
            )
        if self.reuse_answers and self.guard and self.guard.shadow:
            raise InputError("--shadow changes no reply; leave out --reuse-answers")
        require_text(self.abstention or "", "--abstention")
        if self.abstention is not None and not self.abstention.strip():
            raise InputError("--abstention is empty; give the words that clients should get")
