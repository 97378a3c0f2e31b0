from datetime import date

import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet.data.cuts import Cuts, choose_cuts
from crossnet.data.splitters import SplitSettings

YEARS = np.arange(2001, 2021)
DATES = pd.to_datetime(YEARS.astype(str))


def cuts(times, given=None, periods=3, **settings):
    links = pd.DataFrame({"source": range(20), "target": range(1, 21)})
    study = crossnet.make_study(links if times is None else links.assign(time=times))
    return choose_cuts(study, SplitSettings(**settings), given, periods)


def test_periods_end_with_the_data():
    assert cuts(YEARS) == Cuts(["2015", "2017", "2019"], 2)
    assert cuts(YEARS, periods=2, horizon=5) == Cuts(["2011", "2016"], 5)
    assert cuts(DATES) == Cuts(["2015-01-01", "2017-01-01", "2019-01-01"], "24 months")


def test_the_horizon_follows_from_the_cuts():
    assert cuts(YEARS, [2018, "2010", 2015.0]) == Cuts(["2010", "2015", "2018"], 3)
    assert cuts(YEARS, [2016]) == Cuts(["2016"], 5)
    assert cuts(DATES, [2016, date(2017, 1, 1)]) == Cuts(["2016-01-01", "2017-01-01"], "12 months")
    assert cuts(DATES, ["2016-01-01", "2016-01-31"]).horizon == 30  # a month would overlap


@pytest.mark.parametrize(
    ("times", "settings", "problem"),
    [
        (None, {}, "needs links with a time column"),
        (YEARS, {"given": [2001]}, "cuts: 2001 is outside the data, which runs from 2001 to 2020"),
        (DATES, {"given": ["2020-01-02"]}, "cuts: 2020-01-02 is outside the data"),
        (YEARS, {"given": [2015, 2017], "horizon": 3}, "from 2015 and 2017 overlap with split.horizon=3"),
        (YEARS, {"given": [2015, 2015]}, "2015 is given twice"),
        (DATES, {"given": ["2015-13-01"]}, "cuts: expected a date such as"),
        (YEARS, {"given": ["2015-01-01"]}, "cuts: expected a number"),
        (YEARS, {"horizon": 7}, "set periods=2"),
        (YEARS, {"test_from": 2015}, "give cuts="),
        (YEARS, {"by": "random"}, "tests by time"),
    ],
)
def test_bad_cuts_are_refused(times, settings, problem):
    with pytest.raises(crossnet.CrossnetError, match=problem):
        cuts(times, **settings)
