"""The middle and the intervals that are drawn for a prediction."""

import numpy as np
import pytest

from parimutuel.targets.fan import Fan

HUB_LEVELS = [0.01, 0.025, *np.round(np.arange(1, 20) / 20, 2), 0.975, 0.99]


def fan_of(levels):
    """Each quantile is a hundred times its level."""
    return Fan.of_quantiles(100 * np.array(levels), levels)


@pytest.mark.parametrize(
    ("levels", "bands"),
    [
        (
            HUB_LEVELS,
            {"50% interval": (25, 75), "80% interval": (10, 90), "95% interval": (2.5, 97.5)},
        ),
        ([0.05, 0.25, 0.5, 0.75, 0.95], {"50% interval": (25, 75), "90% interval": (5, 95)}),
        ([0.1, 0.5, 0.9], {"80% interval": (10, 90)}),
        ([0.5, 0.9], {"quantiles 0.5 to 0.9": (50, 90)}),
        ([0.5], {}),
    ],
)
def test_the_bands_are_the_nearest_to_the_usual_ones_from_the_narrowest(levels, bands):
    fan = fan_of(levels)
    assert fan.middle == fan.centre == 50
    assert [(band.name, (band.low, band.high)) for band in fan.bands] == list(bands.items())
    assert [band.chance for band in fan.bands] == [
        (high - low) / 100 for low, high in bands.values()
    ]


@pytest.mark.parametrize(
    ("levels", "headline", "detail"),
    [
        ([0.1, 0.5, 0.9], "50", "80% interval: 10 to 90"),
        ([0.1, 0.9], "10 to 90", "80% interval"),
        ([0.8, 0.9, 0.99], "80 to 99", "quantiles 0.8 to 0.99"),
        ([0.9], "90", "0.9 quantile"),
        ([0.5], "50", ""),
    ],
)
def test_only_a_median_is_shown_without_a_label(levels, headline, detail):
    assert fan_of(levels).show()[:2] == (headline, detail)


def test_with_no_median_the_centre_is_that_of_the_narrowest_band():
    fan = Fan.of_quantiles(np.array([[0.0, 2, 6, 100]]), [0.1, 0.25, 0.75, 0.9])
    assert fan.middle is None
    assert fan.at(0).centre == 4


def test_a_fan_of_many_predictions_gives_that_of_each():
    quantiles = np.arange(18.0).reshape(2, 3, 3)
    one = Fan.of_quantiles(quantiles, [0.1, 0.5, 0.9]).at((1, 2))
    assert (one.bands[0].low, one.middle, one.bands[0].high) == (15, 16, 17)
