"""BLAS is held to one thread, and the user's setting comes back."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rbm_pgm._support.parallel import single_threaded_blas


def blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


@pytest.fixture(autouse=True)
def three_threads():
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no thread setting")
        yield


def test_the_setting_comes_back_after_nesting_and_an_error():
    with pytest.raises(KeyError), single_threaded_blas():
        with single_threaded_blas():
            assert blas_threads() == {1}
        assert blas_threads() == {1}
        raise KeyError
    assert blas_threads() == {3}


def test_callers_that_overlap_leave_it_as_it_was():
    entered, first_has_left = threading.Event(), threading.Event()

    def second():
        with single_threaded_blas():
            seen = blas_threads()
            entered.set()
            first_has_left.wait(10)
        return seen

    with ThreadPoolExecutor(1) as pool:
        with single_threaded_blas():
            seen = pool.submit(second)
            entered.wait(10)
        first_has_left.set()
        assert seen.result() == {1}
    assert blas_threads() == {3}
