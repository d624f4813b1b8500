"""OpenTelemetry spans. Nothing here imports OpenTelemetry until the program has done so itself."""
