import numpy as np

from hsitools.reports.composite import Composite, span

TRUE = Composite.choose(np.arange(400, 1000, 10), 60)


def test_the_view_is_true_colour_only_with_visible_bands():
    assert (TRUE.bands, TRUE.title, TRUE.natural) == ([24, 15, 7], "True colour (640, 550, 470 nm)", True)
    infrared = Composite.choose(np.arange(1000, 2200, 200), 6)
    assert infrared == Composite([5, 3, 1], "False colour (2000, 1600, 1200 nm)")
    assert [Composite.choose(None, count).bands for count in (1, 6, 60)] == [
        [0, 0, 0],
        [2, 1, 0],
        [50, 30, 10],
    ]


def test_grey_ground_among_plants_is_not_magenta():
    light = np.random.default_rng(0).uniform(0.2, 1, (50, 50, 1))
    image = light * (0.05, 0.11, 0.035)
    image[0, :20], image[1, 0] = 0.05, np.nan
    picture = TRUE.picture(image).astype(int)
    assert np.ptp(picture[0, 0, :3]) < 30
    assert (picture[2:, :, 1] >= picture[2:, :, [0, 2]].max(axis=2)).all()
    assert picture[1, :2, 3].tolist() == [0, 255]


def test_a_flat_or_empty_band_still_has_a_span():
    assert span(np.array([np.nan])) == (0, 1)
    assert span(np.append(np.zeros(999), 5)) == (0, 5)
    assert span(np.full(9, 2.0)) == (2, 2.002)
