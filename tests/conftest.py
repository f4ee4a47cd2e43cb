import os
from pathlib import Path

import pytest

from benchmarks.data import unpack_mias

# On a busy machine, torch's spinning threads make the small networks here many times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session", autouse=True)
def user_folders(tmp_path_factory):
    """Keep the tests, and the programs that they start, away from the user's own key and caches."""
    home = tmp_path_factory.mktemp("home")
    models = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "huggingface"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(models)))  # downloaded models stay where they are
        patch.setenv("MONAI_MAMMO_KEY_FILE", str(home / "pseudonym.key"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not os.environ.get("MONAI_MAMMO_DATA"):
        pytest.skip("MONAI_MAMMO_DATA is not set, so there is no real data")
    return Path(os.environ["MONAI_MAMMO_DATA"]).resolve()


@pytest.fixture(scope="session")
def mias(data):
    """mini-MIAS, unpacked."""
    return unpack_mias(data)
