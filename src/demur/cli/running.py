"""What the commands that call a model have in common."""

from collections.abc import Coroutine, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from demur import background
from demur.batch.estimate import estimate_usage
from demur.batch.workers import Cluster
from demur.cli.terminal import show, spending
from demur.errors import InputError
from demur.method.configure import Configuration
from demur.method.flags import Flags
from demur.method.plan import Plan
from demur.method.question import Question
from demur.models.base import Model
from demur.models.budget import Budget

Value = TypeVar("Value")


def run_and_close(work: Coroutine[Any, Any, Value], *models: Model | None) -> Value:
    async def closing() -> Value:
        try:
            return await work
        finally:
            for model in filter(None, models):
                await model.aclose()

    return background.run(closing())


def cluster_at(address: str | None, workers: int | None) -> Cluster | None:
    if address is None and workers is not None:
        raise InputError("--workers goes with --ray; on one machine, use --concurrency")
    return None if address is None else Cluster(address, workers)


def open_judge(name: str, flags: Flags, budget: Budget, *, same_provider: bool) -> Model:
    """A judge shares the model's address only where it shares its provider."""
    own = Flags(
        model=name,
        base_url=flags.base_url if same_provider else None,
        concurrency=flags.concurrency,
        cache=flags.cache,
        requests_per_minute=flags.requests_per_minute,
        timeout=flags.timeout,
    )
    return Configuration(replace(own, price=flags.price) if same_provider else own, budget).model


def show_estimate(
    models: Sequence[tuple[Configuration, Plan]], questions: Iterable[Question], count: int
) -> None:
    for configuration, plan in models:
        usage = background.run(estimate_usage(configuration.connection, plan, questions, count))
        show(f"{plan.model}: {count:,} questions, about {spending(usage)}")
    show(
        "Nothing was called. This assumes up to four needs a question, every gate passed and an "
        "empty cache. A reasoning model's thinking comes on top."
    )
