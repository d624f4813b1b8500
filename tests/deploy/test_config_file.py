import re
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from demur.cli.main import app
from demur.errors import InputError

ROOT = Path(__file__).parents[2]
SECRET = "hunter2hunter2"
SERVE = get_command(app).commands["serve"]


@pytest.fixture
def served(monkeypatch, tmp_path):
    """Runs the command up to where it would listen, and gives what it would serve."""
    started = []
    monkeypatch.setattr("demur.gateway.server.run", lambda *settings: started.append(settings[:2]))
    monkeypatch.chdir(tmp_path)

    def serve(content, *flags, file="demur.toml"):
        if content is not None:
            Path(file).write_bytes(content if isinstance(content, bytes) else content.encode())
        config = ["--config", str(file)] if file else []
        SERVE.main([*config, *flags], standalone_mode=False)
        return started.pop()

    return serve


def test_every_option_means_in_the_file_what_it_means_as_a_flag(served):
    values = {"policy": '"a=p.json"', "unchecked": '"pass"', "style": '"full"', "price": '"1,2"'}
    values |= dict.fromkeys(["0..1", "0..1|tau", "DAYS", "SECONDS", "DOLLARS"], "0.25") | {"N": "7"}
    usual = served(None, "--guard", file=None)
    for option in SERVE.params:
        name = option.opts[0].removeprefix("--")
        if name in ("config", "guard"):
            continue
        value = "true" if option.is_flag else values.get(name) or values.get(option.metavar, '"x"')
        flag = [f"--{name}"] if option.is_flag else [f"--{name}", value.strip('"')]
        from_file = served(f"guard = true\n{name} = {value}")
        assert from_file == served(None, "--guard", *flag, file=None) != usual, name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_as_people_write_it(served, encoding):
    text = 'Audit_Share = 1\r\n--port = 81\r\nALLOW-HOST = "a.example"\r\nprice = [1.25, 10]\r\n'
    settings, options = served(f'{text}abstention = "Désolé"'.encode(encoding))
    assert (options.audit_share, options.port, options.allowed_hosts) == (1, 81, ("a.example",))
    assert (settings.price, options.abstention) == ((1.25, 10), "Désolé")


def test_flags_override_the_file_and_the_file_the_environment(served, monkeypatch):
    monkeypatch.setenv("DEMUR_DATABASE_URL", "postgresql://ada:pw@db/a")
    monkeypatch.setenv("DEMUR_WEBHOOK_URL", "https://hooks.example/pw")
    text = 'port = 81\nallow-host = ["a", "b"]\nthreshold = 0.5\ncache = "c"\ndatabase = "own.db"'
    flags = "--port", "8000", "--allow-host", "c", "--tau", "0.7", "--no-cache"
    settings, options = served(text, *flags)
    assert (options.port, options.allowed_hosts) == (8000, ("c",))
    assert (settings.threshold, settings.cache) == (0.7, False)
    assert (options.database, options.webhook) == ("own.db", "https://hooks.example/pw")
    assert served("")[1].database == "postgresql://ada:pw@db/a"


def test_paths_start_from_the_files_folder_and_those_of_flags_do_not(served, monkeypatch):
    Path("etc/judge").mkdir(parents=True)
    monkeypatch.setenv("HOME", "/home/ada")
    text = """
        docs = "handbook"
        cache = "~/replies"
        database = "d.db"
        policy = ["a=a.json", "b.json", "/c.json"]
        signal = "blend.json"
        verifier = "judge"
        model = "local:org/name"
    """
    settings, options = served(text, "--prompts", "mine", file="etc/demur.toml")
    assert (settings.docs, settings.prompts) == (Path("etc/handbook"), Path("mine"))
    assert (settings.cache, settings.signal) == (Path("/home/ada/replies"), "etc/blend.json")
    assert (settings.verifier, settings.model) == ("local:etc/judge", "local:org/name")
    assert options.policies == ("a=etc/a.json", "etc/b.json", "/c.json")
    assert options.database == "etc/d.db"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("audit-shar = 1", "'audit-shar' is no option; the nearest is audit-share"),
        ('config = "other.toml"', "'config' is no option"),
        ("max-tokens = 5", "is no option; the nearest is max-"),
        (f'port = "{SECRET}"', "port takes a value as --port N"),
        ("port = true", "port takes a value"),
        ("port = 1.5", "port: .*valid int"),
        ("port = 70000", "port: .*65535"),
        ('guard = "maybe"', "guard takes true or false"),
        ("retain = 2026-01-01", "retain takes a value"),
        (f"retain = {'9' * 400}", "retain"),
        ("abstention = false", "abstention takes a value"),
        ('docs = ""', "docs takes a value"),
        ('database = "a\\u0000"', "database takes a value"),
        ('policy = ["a", ["b"]]', "policy takes a value"),
        ("[serve]\nport = 80", "'serve' is a table"),
        ("top-k = 1\nTOP_K = 2", "top-k is set twice"),
        ("port = 1\nport = 2\n", "not TOML.*line 2"),
        ("audit-share = 5", r"--audit-share is 5.*\(demur.toml sets audit-share\)"),
        ("shutdown-timeout = nan", "--shutdown-timeout is nan"),
        pytest.param("a = " + "[" * 5000, "not TOML", id="deep"),
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="huge"),
        (b"\x81\x8d\x00\xff\xfe", "not text"),
        (None, "No such file"),
        (f'api-key = "{SECRET}"', "set DEMUR_API_KEY"),
        (f"review_key = {SECRET}", "not TOML.*line 1"),
        (f'review_key = "{SECRET}"', "set DEMUR_REVIEW_KEY"),
        (f'ANTHROPIC_API_KEY = "{SECRET}"', "set ANTHROPIC_API_KEY"),
        (f'[openai]\napi-key = "{SECRET}"', "set OPENAI_API_KEY"),
        (f'webhook-secret = "{SECRET}"', "set DEMUR_WEBHOOK_SECRET"),
        (f'reviewers = "Ada={SECRET}"', "set DEMUR_REVIEWERS"),
        (f'database-password = "{SECRET}"', "set PGPASSWORD"),
        (f'database = "postgresql://ada:{SECRET}@db/a"', "set PGPASSWORD"),
        (f'database = "postgresql://db/a?password={SECRET}"', "set PGPASSWORD"),
        (f'webhook = "https://hooks.example/?token={SECRET}"', "DEMUR_WEBHOOK_URL"),
        (f'base-url = "https://{SECRET}@llm.example/v1"', "DEMUR_BASE_URL"),
    ],
)
def test_a_wrong_file_is_refused_by_name_and_no_secret_is_echoed(served, content, message):
    with pytest.raises(InputError, match=message) as refused:
        served(content)
    assert "demur.toml" in str(refused.value)
    assert SECRET not in str(refused.value)


def test_the_guides_example_is_taken(served):
    page = (ROOT / "docs/guides/deploy.md").read_text("utf-8")
    assert served(re.search(r"```toml\n(.*?)```", page, re.S)[1])[1].policies


def test_compose_runs_the_example_and_waits_out_its_shutdown(served):
    service = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["demur"]
    _, options = served(None, *service["command"][3:], file=ROOT / "deploy/demur.toml")
    assert int(service["stop_grace_period"].removesuffix("s")) > options.shutdown_timeout + 5
