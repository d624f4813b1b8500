FROM python:3.11-slim AS build
# Add ",local" for embedded models, which brings torch.
ARG EXTRAS=serve,docs,tracing
WORKDIR /source
COPY . .
RUN python -m venv /opt/demur \
    && /opt/demur/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /data --create-home demur
COPY --from=build /opt/demur /opt/demur
# All that demur writes goes under HOME: a SQLite database, the reply cache, indexes and weights.
ENV PATH=/opt/demur/bin:$PATH HOME=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# The long start period is for a first download of weights. It ends at the first success.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["demur"]
CMD ["serve", "--host", "0.0.0.0"]
