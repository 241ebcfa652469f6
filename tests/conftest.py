import math
import threading
from pathlib import Path

import pytest
from hypothesis import settings

from uidjax.bounds.sampling.confidence import ConfidenceSequence
from uidjax.bounds.schedule import deadline

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared():
    """The optional folder of other people's models, which lies beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "models"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/models beside the repository")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    """Commands that the tests start must not write to the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def engine_is_auto(monkeypatch):
    """For tests of the choice itself, which `scripts/test --jax` would take away."""
    monkeypatch.delenv("UIDJAX_ENGINE", raising=False)


@pytest.fixture(autouse=True)
def counted_time(monkeypatch):
    """The bounds' clock counts their checkpoints and batches of samples, so a test does the same on any machine."""
    seconds, add = 0.0, ConfidenceSequence.add

    def now(passed=2e-4):
        nonlocal seconds
        seconds += passed * (threading.current_thread() is threading.main_thread())
        return seconds

    monkeypatch.setattr(deadline, "now", now)
    monkeypatch.setattr(ConfidenceSequence, "add", lambda sequence, samples: now(0.02) and add(sequence, samples))


@pytest.fixture
def no_sampling(monkeypatch):
    """Compiling the simulator is what a small run would spend its time on."""
    monkeypatch.setattr("uidjax.bounds.schedule.sampler.COMPILE_SECONDS", math.inf)
