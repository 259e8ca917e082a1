import os

import pytest

from workbench.base.errors import BadInput
from workbench.base.settings import load_settings, settings_file


@pytest.fixture(autouse=True)
def file(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith(("TILEPORT_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    settings_file().parent.mkdir()
    return settings_file()


def test_no_model_is_set_by_default():
    assert not load_settings().models
    assert "nothing leaves" in load_settings().destination()


def test_a_flag_wins_over_the_environment_and_that_over_the_file(file, monkeypatch):
    file.write_text('version = 1\nmodel = "a/file"\ntuner_model = "a/tuner"\nmax_attempts = 2\nmax_cost = 3')
    assert [load_settings().model_for(role) for role in ("analyst", "tuner")] == ["a/file", "a/tuner"]
    monkeypatch.setenv("TILEPORT_MAX_ATTEMPTS", "7")
    monkeypatch.setenv("TILEPORT_ANALYST_MODEL", "a/environment")
    settings = load_settings()
    assert (settings.max_attempts, settings.max_cost, settings.analyst_model) == (7, 3, "a/environment")
    assert load_settings(model="a/flag").destination() == "Source goes to a/flag at its provider"


def test_the_destination_has_the_host_and_no_password(monkeypatch):
    settings = load_settings("openai/x", "http://me:hunter2@localhost:8000/v1")
    assert settings.destination() == "Source goes to openai/x at localhost:8000"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:9000")
    assert load_settings("openai/x").destination().endswith("localhost:9000")


def test_the_key_is_not_printed(monkeypatch):
    monkeypatch.setenv("TILEPORT_API_KEY", "sk-test-0123456789")
    assert load_settings().api_key.get_secret_value() == "sk-test-0123456789"
    assert "sk-test" not in repr(load_settings())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version = 2", "Upgrade tileport"),
        ("model = ", "cannot be read"),
        ("modle = 'x'", "modle is not a setting"),
        ("max_attempts = 0", "max_attempts cannot be used"),
        ("api_key = 'sk-test'", "TILEPORT_API_KEY"),
    ],
)
def test_a_bad_file_is_named(file, text, words):
    file.write_text(text)
    with pytest.raises(BadInput, match=words) as raised:
        load_settings()
    assert raised.value.place.file == str(file)


def test_a_bad_flag_or_variable_is_named(monkeypatch):
    with pytest.raises(BadInput, match=r"^--api-base: "):
        load_settings(api_base="localhost:8000")
    monkeypatch.setenv("TILEPORT_MAX_COST", "nan")
    with pytest.raises(BadInput, match=r"^TILEPORT_MAX_COST: "):
        load_settings()
