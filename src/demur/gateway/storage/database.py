"""Opening the database, and bringing it up to this version's format."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from sqlalchemy.exc import ArgumentError, DBAPIError

from demur.errors import DemurError, InputError, require_extra
from demur.stored import refuse_newer

FORMAT_VERSION = 3
VERSION_TABLE = "demur_format"
_LOCK = int.from_bytes(b"demur")
_FORMS = "give a SQLite file's path, or postgresql://USER@HOST/NAME"


def open_database(address: str) -> sa.Engine:
    url = _url(address)
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = _sqlite(url) if is_sqlite else _postgresql(url)
    # A password may also stand in the query.
    name = f"the database {url.database if is_sqlite else url.set(query={})}"
    try:
        with engine.begin() as connection:
            _migrate(connection, name)
        if is_sqlite:
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    except DBAPIError as error:
        engine.dispose()
        cause = str(error.orig).splitlines()[0]
        raise DemurError(f"cannot use {name}: {cause}; check --database") from None
    except InputError:
        engine.dispose()
        raise
    return engine


def _url(address: str) -> sa.URL:
    try:
        return (
            sa.make_url(address) if "://" in address else sa.URL.create("sqlite", database=address)
        )
    except (ArgumentError, ValueError):
        raise InputError(f"--database is not a URL; {_FORMS}") from None


def _sqlite(url: sa.URL) -> sa.Engine:
    if url.database in (None, "", ":memory:"):
        raise InputError(f"--database names no file, so decisions would be lost; {_FORMS}")
    path = Path(url.database or "").expanduser()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    url = sa.URL.create("sqlite", database=str(path))
    return sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 30})


def _postgresql(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(f"demur cannot store in {url.get_backend_name()}; {_FORMS}")
    require_extra("serve", "psycopg")
    # Without these, a database that has gone silent would hold requests for many minutes.
    patience = {"connect_timeout": "10", "tcp_user_timeout": "30000"}
    url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)


def take_turn(connection: sa.Connection) -> None:
    """First in a transaction: no replica runs another that does so, until this one ends."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_LOCK})"
    )


def hold_still(connection: sa.Connection) -> None:
    """First in a transaction: all its queries see the same rows."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    )


def _migrate(connection: sa.Connection, name: str) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    take_turn(connection)
    tables = sa.inspect(connection).get_table_names()
    if VERSION_TABLE in tables:
        version = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        refuse_newer(int(version or 0), FORMAT_VERSION, name)
    elif tables and is_sqlite:
        raise InputError(f"{name} holds something else; give --database another file")
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    scripts = str(Path(__file__).parent / "migrations")
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(config, str(FORMAT_VERSION))
