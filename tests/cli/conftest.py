import pytest


@pytest.fixture(autouse=True)
def only_built_plugins(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("TENSAI_PLUGIN_PATH", raising=False)


@pytest.fixture(autouse=True)
def no_derived_caches(monkeypatch):
    monkeypatch.setenv("TENSAI_PREFIX_GIB", "0")
    monkeypatch.setenv("TENSAI_REPACK_GIB", "0")
