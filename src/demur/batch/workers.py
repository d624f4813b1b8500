"""Where a batch's calls are made: in this process, or on a Ray cluster."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from demur.batch.journal import Absent, Journal
from demur.errors import InputError, require_extra
from demur.method.configure import Configuration
from demur.method.plan import Plan
from demur.method.question import Question
from demur.models.base import Model


@dataclass(frozen=True)
class Cluster:
    address: str
    # None gives one to each GPU, or else to each node.
    workers: int | None = None

    def __post_init__(self) -> None:
        require_extra("ray", "ray")
        if self.workers is not None and self.workers < 1:
            raise InputError("--workers must be at least 1")


async def model_for(
    configuration: Configuration,
    plan: Plan,
    questions: Iterable[Question],
    journal: Journal,
    cluster: Cluster | None,
    advance: Callable[[], None],
) -> Model:
    """The model to run `plan` with. A cluster makes all the calls first and fills the journal,
    so that the decisions are then made here, by the same code as without one."""
    if cluster is None:
        return journal.around(configuration.model)
    from demur.batch.ray_data import fill_journal

    failures = await fill_journal(configuration, plan, questions, journal, cluster, advance)
    return journal.around(Absent(plan.identity, failures))
