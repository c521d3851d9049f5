"""Bands for samples that consist of units, such as the hosts of a microbiome."""

import numpy as np
import pytest
from scipy import special, stats

import lepage as lp


def hosts(number, rng):
    """Counts by species and host. Each host has a community of its own."""
    pool = special.softmax(stats.norm.ppf((np.arange(150) + 0.5) / 150))
    return rng.multinomial(2000, rng.dirichlet(10 * pool, number)).T


def test_the_error_is_that_of_leaving_out_each_host():
    table, size = hosts(30, np.random.default_rng(0)), 60_000
    left = (table.sum(axis=1)[:, None] - table) / (size - 2000)
    logs = np.array([special.entr(left).sum(axis=0), -np.log((left**2).sum(axis=0))])
    expected = stats.t.ppf(0.975, 29) * np.sqrt(29 * logs.var(axis=1))
    found = lp.diversity(lp.Counts.from_units(table), (1, 2), size).table()
    np.testing.assert_allclose(np.log(found["high"] / found["estimate"]), expected, rtol=0.35)


@pytest.mark.parametrize("clumping", [True, False])
def test_two_groups_of_like_hosts_are_seldom_told_apart(clumping):
    rng, apart = np.random.default_rng(1), []
    for _ in range(12):
        groups = {name: lp.Counts.from_units(hosts(12, rng)) for name in "ab"}
        orders = lp.diversity(groups, size=10_000, clumping=clumping).table().groupby("q")
        apart.append(orders["low"].max() > orders["high"].min())
    assert np.mean(apart) <= 0.05 if clumping else np.mean(apart) > 0.4


def test_the_summary_gives_every_order_and_the_richness_its_interval():
    samples = dict(enumerate(hosts(22, np.random.default_rng(2)).T))
    found = lp.diversity(samples)
    (rows, hill), first = found.summary().tables.values(), found.samples().iloc[0]
    assert (
        hill["q"].value_counts().tolist() == [len(rows)] * 3 and "20 of the 22" in found.summary()
    )
    ends = lp.fit_species(samples[0]).richness()[["low", "high"]]
    assert first[["richness_low", "richness_high"]].tolist() == ends.tolist()


def test_bands_at_a_coverage_stay_informative_with_four_hosts():
    rng = np.random.default_rng(3)
    pool = rng.lognormal(0, 2, (3000, 1))
    groups = [
        rng.poisson(pool * rng.gamma(0.5, 1, (3000, 4)) * rng.gamma(3, 0.05, 4)) for _ in range(30)
    ]
    found = lp.diversity(
        [lp.Counts.from_incidence(each) for each in groups], 0, coverage=0.7
    ).table()
    assert found["low"].min() > 10
    assert (
        np.mean(
            (found["low"] < (typical := found["estimate"].median())) & (typical < found["high"])
        )
        >= 0.9
    )
