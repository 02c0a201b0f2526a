import pytest
from installation import BUILD, Installation, run


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Moved after it was installed, to a path with a space."""
    folder = tmp_path_factory.mktemp("prefixes")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return Installation((folder / "first").rename(folder / "moved here"))


@pytest.fixture(autouse=True)
def dropped(monkeypatch, tmp_path):
    """The user's plugin folder, empty."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("TENSAI_REPACK_GIB", "0")
    monkeypatch.delenv("TENSAI_PLUGIN_PATH", raising=False)
    folder = tmp_path / "tensai/plugins"
    folder.mkdir(parents=True)
    return folder
