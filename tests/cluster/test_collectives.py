"""The collective operations, and failures within them, on any number of workers."""

import math

import numpy as np
import pytest

from gbdt_hist._core.common.cluster import Reduction
from tests.cluster.threads import on_threads, results_on_threads

SIZES = [1, 2, 3, 5, 6, 7, 8, 11, 16, 21]


@pytest.mark.parametrize("size", SIZES)
def test_each_takes_the_logarithm_of_the_size_in_messages(size):
    values = np.random.default_rng(size).integers(-(2**50), 2**50, (size, 3, 2))
    ranks = range(size)

    def work(link):
        own = values[link.rank]
        np.testing.assert_array_equal(link.sum(own), values.sum(axis=0), strict=True)
        np.testing.assert_array_equal(link.max(own), values.max(axis=0), strict=True)
        assert link.min(link.rank != size // 2) is False
        assert link.gather(str(link.rank)) == list(map(str, ranks))
        assert link.all_to_all([(link.rank, each) for each in ranks]) == [
            (i, link.rank) for i in ranks
        ]
        parts = [bytes([link.rank, each]) for each in ranks]
        own = link.reduce_scatter(parts, Reduction(bytes, lambda own, more: (own or b"") + more))
        assert (sorted(own[::2]), set(own[1::2])) == (list(ranks), {link.rank})
        return link.n_rounds

    assert set(results_on_threads(work, size)) == {6 * math.ceil(math.log2(size))}


@pytest.mark.parametrize("size", [2, 7, 16])
def test_a_long_array_is_sent_about_twice(size):
    values = np.arange(100_003)

    def work(link):
        expected = values * sum(range(size))
        np.testing.assert_array_equal(link.sum(values * link.rank), expected)
        return link.n_bytes

    assert max(results_on_threads(work, size)) < 2.2 * values.nbytes


@pytest.mark.parametrize("size", [2, 5])
def test_arrays_of_different_lengths_are_refused(size):
    with pytest.raises(RuntimeError, match="wrong length"):
        results_on_threads(lambda link: link.sum(np.ones(3 if link.rank else 1, int)), size)


def fail_in_round(link, n_rounds, error):
    """Sum without end. Unless `n_rounds` is None, raise on reading the message of that round."""

    def merge(value, message):
        if link.n_rounds == n_rounds:
            raise error
        return b""

    while True:
        link.all_reduce(b"", Reduction(bytes, merge))


@pytest.mark.parametrize("size", [2, 3, 8, 11])
@pytest.mark.parametrize("n_rounds", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("error", "kind"), [(MemoryError, MemoryError), (KeyboardInterrupt, RuntimeError)]
)
def test_all_learn_of_a_failure_and_leave_no_message_unread(size, n_rounds, error, kind):
    links = []

    def work(link):
        links.append(link)
        fail_in_round(link, n_rounds if link.rank == 1 else None, error("cause"))

    errors = [future.exception() for future in on_threads(work, size)]
    assert type(errors.pop(1)) is error
    expected = f"Worker 1 of the fit failed with {error.__name__}: cause"
    assert {(type(each), str(each)) for each in errors} == {(kind, expected)}
    assert len({link.n_rounds for link in links}) == 1


@pytest.mark.parametrize("later", [2, 3, 4, 5])
def test_two_failures(later):
    links = []

    def work(link):
        links.append(link)
        fail_in_round(link, {3: 2, 9: later}.get(link.rank), ValueError())

    assert {type(future.exception()) for future in on_threads(work, 11)} == {ValueError}
    assert {link.n_rounds for link in links} == {2 + 4}


@pytest.mark.parametrize("size", [2, 8, 11])
@pytest.mark.parametrize("n_rounds", [1, 2, 3, 4])
def test_all_learn_which_worker_was_lost(size, n_rounds):
    def work(link):
        transfer = link.transfer

        def dying(*arguments):
            if link.n_rounds == n_rounds:
                raise SystemExit
            return transfer(*arguments)

        if link.rank == 1:
            link.transfer = dying
        fail_in_round(link, None, None)

    errors = [future.exception() for future in on_threads(work, size)]
    del errors[1]
    assert {(type(each), str(each)) for each in errors} == {(ConnectionError, "Lost worker 1.")}
