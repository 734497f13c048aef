import gc
import os
from pathlib import Path

import pytest
import torch

from lno_plugin.cli import main


def pytest_configure():
    # Otherwise the collector goes through all that torch has imported, again and again.
    gc.set_threshold(100_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LNO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data sets, which the repository does not hold."""
    if not os.environ.get("LNO_TEST_DATA"):
        pytest.skip("LNO_TEST_DATA does not name a folder of third-party data")
    return Path(os.environ["LNO_TEST_DATA"]).resolve()


@pytest.fixture
def lno(capsys, monkeypatch, tmp_path):
    """Runs a command in a scratch folder; returns its output, or its message if it `fails`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LNO_TRACEBACK", raising=False)

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert status == int(fails), err
        return err if fails else out

    return run
