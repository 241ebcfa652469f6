import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

import uidjax
from uidjax.pictures import draw, labels, plot, save_figure

OIL = uidjax.example("oil-wildcatter")


@pytest.fixture
def eager_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("eager_switching")
def test_threads_get_the_bytes_of_one_thread_and_leave_the_settings_alone(tmp_path):
    strategy, shares, bounds = uidjax.solve(OIL).strategy, uidjax.analysis.shares(OIL), uidjax.bound(OIL)

    def saved(figure, path):
        save_figure(figure, path)
        return path.read_bytes()

    jobs = [
        lambda _: uidjax.report(OIL, max_seconds=3600),
        lambda _: draw(OIL),
        lambda number: saved(bounds.plot(), tmp_path / f"{number}.svg"),
        lambda _: draw(strategy),
        lambda number: saved(plot(shares), tmp_path / f"{number}.png"),
        lambda number: saved(plot(shares), tmp_path / f"{number}.pdf"),
    ]
    expected = [job(0) for job in jobs]
    with matplotlib.rc_context({"svg.fonttype": "path", "font.size": 20}), ThreadPoolExecutor(4) as pool:
        settings, filters = matplotlib.rcParams.copy(), list(warnings.filters)
        futures = [pool.submit(job, number) for number, job in enumerate(jobs * 3)]

        assert [future.result() == alone for future, alone in zip(futures, expected * 3)] == [True] * len(futures)
        assert matplotlib.rcParams.copy() == settings
        assert warnings.filters == filters


def test_a_names_width_does_not_depend_on_whose_settings_are_in_force():
    expected = labels.width_of("Profit", 10)
    labels._advance.cache_clear()
    with matplotlib.rc_context({"font.weight": "bold"}):
        assert labels.width_of("Profit", 10) == expected
