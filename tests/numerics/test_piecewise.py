import numpy as np

from lepage.numerics.piecewise import Piecewise, Span, span_of


def relative(middle, value, slope):
    return 1e-13 * np.maximum(value, 1)


def test_pieces_are_halved_until_they_fit():
    def function(z):
        return np.logaddexp(-z * z, -25 - np.log1p(z * z))

    x = np.random.default_rng(0).uniform(-50, 50, 5000)
    values = x + 3
    assert len(Piecewise(function, span_of(x, 1.0, 1), relative).look_up(values, 3.0)) == 0
    np.testing.assert_allclose(values, function(x), rtol=2e-13, atol=2e-13)


def test_a_kink_and_points_past_the_range_are_left_as_they_are():
    table = Piecewise(lambda z: np.abs(z - 0.3), Span(1.0, 3, 0), relative)
    x = np.array([0.3, 2.3, 7.0, -1.0, np.nan, np.inf])
    assert list(table.look_up(x, 0.0)) == [0, 2, 3, 4, 5]
    np.testing.assert_allclose(x, [0.3, 2.0, 7.0, -1.0, np.nan, np.inf])
