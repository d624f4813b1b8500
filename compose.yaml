# The gateway with PostgreSQL. docs/guides/deploy.md says how to start it.
services:
  demur:
    # The image's health check asks /readyz.
    build: .
    command: [serve, --config, /etc/demur/demur.toml, --host, 0.0.0.0]
    environment:
      DEMUR_DATABASE_URL: postgresql://demur@database/demur
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a secret}
      DEMUR_API_KEY: ${DEMUR_API_KEY:?set it to a secret}
      # These are passed on if they are set. Add your provider's key if it is another.
      DEMUR_REVIEW_KEY:
      DEMUR_WEBHOOK_URL:
      DEMUR_WEBHOOK_SECRET:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      OTEL_EXPORTER_OTLP_ENDPOINT:
      OTEL_EXPORTER_OTLP_HEADERS:
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ./deploy:/etc/demur:ro
      - demur:/data
    depends_on:
      database:
        condition: service_healthy
    # Keep it more than 5 s above shutdown-timeout in deploy/demur.toml.
    stop_grace_period: 70s
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: demur
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a secret}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, demur]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  demur:
  database:
