"""Connections to PostgreSQL on which no wait lasts for ever."""

import math
import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.rows import TupleRow

from demur.gateway.storage import patience

# The server's limits end a wait cleanly, so it gets this long to report one. It is also all that
# it gets for a ping.
_SECONDS_TO_ANSWER = 5.0
# In milliseconds, as the URL's `options`, PGOPTIONS or the role gave them.
_USERS_LIMITS = """
    SELECT name, setting FROM pg_settings WHERE source IN ('client', 'user', 'database user')
    AND name IN ('lock_timeout', 'statement_timeout', 'idle_in_transaction_session_timeout')
"""


class _Connection(psycopg.Connection[TupleRow]):
    """A frozen server or proxy still acknowledges packets, so only the client can give up on it."""

    seconds_of_silence = _SECONDS_TO_ANSWER

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(self._until_silent(gen), *arguments, **options)
        except TimeoutError:
            self.close()
            message = f"the server has not answered for {self.seconds_of_silence:g} s"
            raise psycopg.OperationalError(message) from None

    def _until_silent(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes it several times a second, with what the socket is ready for."""
        heard, ready = time.monotonic(), None
        while time.monotonic() - heard < self.seconds_of_silence:
            try:
                awaited = steps.send(ready)
            except StopIteration as end:
                return end.value
            if ready := (yield awaited):
                heard = time.monotonic()
        raise TimeoutError


def engine_for(url: sa.URL) -> sa.Engine:
    network = {"connect_timeout": "10", "tcp_user_timeout": "30000"}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query={**network, **url.query}),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_timeout=patience.SECONDS_FOR_A_LOCK,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, record: Any, arguments: Any, options: Any) -> _Connection:
        # Behind PgBouncer a prepared statement may be on another of the server's connections.
        connection = _Connection.connect(*arguments, **options | {"prepare_threshold": None})
        record.info["users_limits"] = dict(connection.execute(_USERS_LIMITS).fetchall())
        connection.rollback()
        return connection

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        limit_waits(connection, patience.SECONDS_FOR_A_STATEMENT, patience.SECONDS_FOR_A_LOCK)

    @sa.event.listens_for(engine, "checkin")
    def check_in(connection: _Connection | None, _: object) -> None:
        if connection:
            connection.seconds_of_silence = _SECONDS_TO_ANSWER

    return engine


def limit_waits(connection: sa.Connection, statement: float, lock: float) -> None:
    """In seconds, with 0 for no limit. They last one transaction, which PgBouncer allows."""
    seconds = {
        "lock_timeout": lock,
        "statement_timeout": statement,
        # Or a frozen replica would keep its locks.
        "idle_in_transaction_session_timeout": statement,
    }
    limits = {name: round(1000 * one) for name, one in seconds.items()}
    limits |= {name: int(one) for name, one in connection.info["users_limits"].items()}
    connection.exec_driver_sql("; ".join(f"SET LOCAL {x} = {one}" for x, one in limits.items()))
    own = connection.connection.dbapi_connection
    assert isinstance(own, _Connection)
    own.seconds_of_silence = (limits["statement_timeout"] / 1000 or math.inf) + _SECONDS_TO_ANSWER
