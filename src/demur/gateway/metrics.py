"""What `/metrics` shows. The counts are this process's own."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from demur.core.decision import Decision

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.before_each_reading: list[Callable[[], None]] = []

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"demur_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"demur_{name}", meaning, labels, registry=registry)

        self.in_flight = gauge("in_flight", "Questions in flight.")
        self._seconds = Histogram(
            "demur_request_seconds",
            "Time to reply.",
            ["route"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._requests = counter("requests", "HTTP requests.", "route", "status")
        self._decisions = counter("decisions", "Decisions stored.", "gate", "outcome", "certified")
        self._calls = counter("model_calls", "Model calls, cached ones too.", "gate")
        self._tokens = counter("tokens", "Tokens over all stages.", "gate", "direction")
        self._dollars = counter("cost_dollars", "Cost, where the price is known.", "gate")
        self._unchecked = counter(
            "unchecked", "Guarded replies that could not be checked.", "kind", "outcome"
        )
        self.dropped = counter("shadow_dropped", "Shadowed replies that were never checked.")
        self.shadowed = gauge("shadow_waiting", "Shadowed replies awaiting their check.")
        self._reused = counter("reused_answers", "Replies that a reviewer wrote.", "gate")
        self.deliveries = counter("webhook_attempts", "Posts to the webhook.", "delivered")
        self.undelivered = gauge("webhook_waiting", "Undelivered events, over all replicas.")
        self.verdicts = gauge(
            "verdict", "1 for a promise's verdict, over all replicas.", "gate", "verdict"
        )

    def requested(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def decided(self, gate: str, decision: Decision) -> None:
        if decision.guard and decision.guard.unchecked:
            self._unchecked.labels(decision.guard.unchecked, decision.outcome).inc()
            return
        usage = decision.usage
        if decision.written_by:
            self._reused.labels(gate).inc()
        else:
            self._decisions.labels(gate, decision.outcome, str(decision.certified).lower()).inc()
        self._calls.labels(gate).inc(usage.calls)
        self._tokens.labels(gate, "input").inc(usage.input_tokens)
        self._tokens.labels(gate, "output").inc(usage.output_tokens)
        self._dollars.labels(gate).inc(usage.cost or 0.0)
