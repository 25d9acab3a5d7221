import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from dflnet.report.estimates import band, estimate, lead, paired, verdict


@pytest.mark.parametrize("count", [2, 3, 20, 500])
def test_an_interval_is_scipys(count):
    values = np.random.default_rng(count).normal(1, 3, count)
    found, expected = estimate(list(values)), stats.ttest_1samp(values, 0)
    assert (found.mean - found.margin, found.mean + found.margin) == approx(expected.confidence_interval())
    assert found.p == approx(expected.pvalue)


@pytest.mark.parametrize("shift", [-2, 0, 0.3, 2])
def test_a_paired_difference_is_scipys_over_the_seeds_that_both_have(shift):
    rng = np.random.default_rng(1)
    luck = rng.normal(0, 50, 12)
    one, other = luck + shift + rng.normal(size=12), luck + rng.normal(size=12)
    found = paired({seed: one[seed] for seed in range(9)}, {seed: other[seed] for seed in range(11, 1, -1)})
    expected = stats.ttest_rel(one[2:9], other[2:9])
    assert (found.seeds, found.p) == (7, approx(expected.pvalue))
    assert (found.mean - found.margin, found.mean + found.margin) == approx(expected.confidence_interval())
    assert verdict(found) == ("beyond the noise" if expected.pvalue < 0.05 else "within the noise")


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({0: 9.0}, {0: 1.0, 1: 1.0}, "one seed only: noise unknown"),
        ({0: 9.0}, {1: 1.0}, "no seed in common"),
        ({0: 1.0, 1: 2.0}, {0: 1.0, 1: 2.0}, "equal on every seed"),
        ({0: 2.0, 1: 3.0}, {0: 1.0, 1: 2.0}, "beyond the noise"),
    ],
)
def test_the_verdict_where_there_is_no_spread(one, other, words):
    assert verdict(paired(one, other)) == words


def test_the_advantage_is_the_gap_over_the_next_best():
    found = lead([{0: 10, 1: 30}, {}, {0: 50, 1: 70}, {0: 40, 1: 56}])
    assert (found.best, found.next, found.advantage) == (2, 3, approx(0.25))


@pytest.mark.parametrize("second", [0, -5])
def test_there_is_no_advantage_unless_the_next_is_positive(second):
    found = lead([{0: second}, {0: 3}])
    assert (found.best, found.difference.mean, found.advantage) == (1, 3 - second, None)


def test_no_treatment_leads_by_a_seed_that_the_other_lacks():
    found = lead([{0: 10, 1: 20, 2: 900}, {0: 12, 1: 24}])
    assert (found.best, found.difference.seeds, found.advantage) == (1, 2, approx(0.2))


@given(st.lists(st.dictionaries(st.integers(0, 3), st.integers(-50, 50), min_size=1), min_size=2, max_size=5))
def test_the_best_is_never_behind_the_next(samples):
    found = lead(samples)
    assert found.best != found.next
    assert found.difference is None or found.difference.mean >= 0


def test_a_band_is_scipys_interval_in_each_round_over_the_seeds_that_have_it():
    rounds, means, margins = band([{1: 1, 2: 4, 3: 7, 4: None}, {1: 2, 2: None, 3: None}, {1: 6, 2: 5}])
    assert list(rounds) == [1, 2, 3, 4]
    assert means == approx([3, 4.5, 7, np.nan], nan_ok=True)
    highs = [stats.ttest_1samp(values, 0).confidence_interval().high for values in ([1, 2, 6], [4, 5])]
    assert means + margins == approx([*highs, np.nan, np.nan], nan_ok=True)
