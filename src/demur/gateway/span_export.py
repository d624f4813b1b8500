"""Sending the gateway's spans where the standard OTEL_* variables say."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from demur.errors import InputError
from demur.tracing.spans import is_on
from demur.version import __version__

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

log = logging.getLogger(__name__)

# A collector that is down must not hold up the exit.
_SECONDS_TO_FLUSH = 2
_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


@contextmanager
def exporting_spans() -> Iterator[None]:
    """An SDK that is already set up, as by opentelemetry-instrument, is left alone."""
    provider = None if is_on() else _start()
    try:
        yield
    finally:
        if provider:
            flushing = threading.Thread(target=provider.shutdown, daemon=True)
            flushing.start()
            flushing.join(_SECONDS_TO_FLUSH)


def _start() -> "TracerProvider | None":
    exporters = []
    for name in _exporters_asked_for():
        if found := entry_points(group="opentelemetry_traces_exporter", name=name):
            exporters.append(found[name])
        else:
            # Not an error, since a platform may set these variables for all its programs.
            log.warning(
                "no spans go to the exporter %s, which is not installed; "
                "the extra 'tracing' has OTLP over http/protobuf",
                name,
            )
    if not exporters:
        return None
    from opentelemetry import trace
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    logging.getLogger("opentelemetry.util.re").addFilter(_without_the_header)
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = Resource.create({"service.name": "demur", "service.version": __version__})
    try:
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for exporter in exporters:
            provider.add_span_processor(BatchSpanProcessor(exporter.load()()))
    except ValueError as error:
        raise InputError(f"cannot export spans: {error}; check the OTEL_* variables") from None
    trace.set_tracer_provider(provider)
    return provider


def _exporters_asked_for() -> list[str]:
    """By the names that their packages register them under."""
    usual = "otlp" if _otlp_setting("ENDPOINT") else "none"
    names = [one.strip() for one in (_setting("OTEL_TRACES_EXPORTER") or usual).split(",")]
    if _setting("OTEL_SDK_DISABLED") == "true" or "none" in names:
        return []
    protocol = _otlp_setting("PROTOCOL") or "http/protobuf"
    return [_OTLP.get(protocol, f"otlp {protocol}") if one == "otlp" else one for one in names]


def _otlp_setting(name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _without_the_header(record: logging.LogRecord) -> bool:
    """The SDK quotes a malformed header, which usually holds the collector's key."""
    record.msg, record.args = "a header for the OTLP exporter is not NAME=VALUE, and is ignored", ()
    return True
