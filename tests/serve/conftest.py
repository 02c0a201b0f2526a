from contextlib import ExitStack

import pytest
from models import scripted_llama
from scripts import REAL_MODEL, TEMPLATE, THINKING, TWO_CALLS
from server import Server


@pytest.fixture(autouse=True, scope="session")
def clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("TENSAI_REPACK_GIB", "0")
        patch.setenv("TENSAI_PREFIX_GIB", "0")
        for name in ("TENSAI_PLUGIN_PATH", "TENSAI_MODEL", "TENSAI_API_KEY", "TENSAI_ADDR"):
            patch.delenv(name, raising=False)
        yield


def starter(tmp_path_factory):
    """Starts servers, and checks at the end that each exits cleanly.

    A list in place of a model is the script of one that always replies with those pieces.
    """
    with ExitStack() as stack:

        def start(model, *flags, repeats=False):
            folder = tmp_path_factory.mktemp("server")
            if isinstance(model, list):
                model = scripted_llama(folder, model, repeats)
            server = Server(folder, model, *flags)
            stack.callback(server.stop)
            return server

        yield start


serve = pytest.fixture(starter, name="serve")
serve_for_all = pytest.fixture(starter, name="serve_for_all", scope="module")


@pytest.fixture(scope="module")
def caller(serve_for_all):
    return serve_for_all(THINKING + TWO_CALLS, *TEMPLATE, "-v")


@pytest.fixture(scope="module")
def thinker(serve_for_all):
    return serve_for_all([*THINKING, "abc", "de?\n", "😀 f"], *TEMPLATE, "-v")


@pytest.fixture(scope="module")
def real(serve_for_all):
    return serve_for_all(REAL_MODEL, *TEMPLATE, "-n", 80)
