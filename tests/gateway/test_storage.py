import sqlite3
import time
from contextlib import closing
from pathlib import Path

import openai
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from demur.errors import DemurError, InputError
from demur.gateway.storage.database import FORMAT_VERSION, VERSION_TABLE, open_database
from demur.gateway.storage.tables import metadata
from tests.gateway.serving import SURE, UNSURE, eventually
from tests.support.programs import free_port

FIXTURES = Path(__file__).parents[1] / "fixtures"


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_database_of_every_format_version_is_served(serve, tmp_path, version):
    execute(tmp_path / "demur.db", (FIXTURES / f"gateway-v{version}.sql").read_text())
    gateway = serve()
    (entry,) = gateway.waiting("queue?done=true")
    assert (entry["question"]["text"], entry["candidate"]) == (UNSURE, "Mars")
    assert (entry["review"]["answer"], entry["mark"]["correct"]) == ("Pluto", False)
    assert gateway.review(f"gates/{entry['ledger']}").json()["counted"]["questions"] == 1
    assert gateway.review(f"gates/{entry['ledger']}/export").status_code == 200
    assert gateway.decide(SURE).status_code == 200


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/new folder/demur.db")
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
    engine.dispose()


def test_a_database_that_cannot_be_used_is_refused_and_left_alone(tmp_path):
    newer, other, text = (tmp_path / name for name in ("newer.db", "other.db", "notes.txt"))
    open_database(str(newer)).dispose()
    execute(newer, f"UPDATE {VERSION_TABLE} SET version_num = '{FORMAT_VERSION + 1}'")
    execute(other, "CREATE TABLE recipes (name)")
    text.write_text("Not a database. " * 100)
    before = [file.read_bytes() for file in (newer, other, text)]
    for address, kind, words in [
        (newer, InputError, "upgrade demur"),
        (other, InputError, "holds something else"),
        (text, DemurError, "not a database"),
        ("sqlite://", InputError, "names no file"),
        ("mysql://127.0.0.1/demur", InputError, "cannot store in mysql"),
        (f"postgres://me:hunter2@127.0.0.1:{free_port()}/demur", DemurError, "check --database"),
    ]:
        with pytest.raises(kind, match=words) as refusal:
            open_database(str(address))
        assert "hunter2" not in str(refusal.value)
    assert [file.read_bytes() for file in (newer, other, text)] == before


def test_a_decision_that_cannot_be_stored_is_not_sent(gateway, tmp_path):
    trigger = "CREATE TRIGGER no_room BEFORE INSERT ON demur_decisions"
    execute(tmp_path / "demur.db", f"{trigger} BEGIN SELECT RAISE(FAIL, 'full'); END")
    with pytest.raises(openai.InternalServerError) as refusal:
        gateway.chat(SURE, stream=True)
    assert refusal.value.status_code == 503
    execute(tmp_path / "demur.db", "DROP TRIGGER no_room")
    assert gateway.chat(SURE).demur["answer"] == "Mars"


def test_only_old_decisions_are_purged(serve, tmp_path):
    gateway = serve()
    old, new = (gateway.decide(UNSURE).json()["id"] for _ in range(2))
    for id, days in ((old, 31), (new, 29)):
        at = time.time() - days * 86_400
        execute(tmp_path / "demur.db", f"UPDATE demur_decisions SET at = {at} WHERE id = '{id}'")
    serve(retain_days=30)
    eventually(lambda: gateway.http.get(f"/v1/decisions/{old}").status_code == 404)
    assert gateway.http.get(f"/v1/decisions/{new}").status_code == 200
