import pytest


@pytest.fixture(autouse=True)
def messages_name_flags(monkeypatch):
    """As in the command. tests/gate/test_own_models.py checks the names that Python callers get."""
    monkeypatch.setattr("demur.errors._names_flags", True)
