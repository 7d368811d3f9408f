"""Category levels match by value."""

from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from lemdim.preprocessing.level_matching import match_levels

EQUIVALENT_VALUES = [
    [1, 1.0, "1", "01", "+1", "1.00", True, "TRUE", "true", Decimal("1.0")],
    [0, -0.0, False, "FALSE", "00"],
    [0.1, float(np.float32(0.1)), "0.1", ".10", "0,1", "1e-1", Decimal("0.10")],
    [1e-5, "0.00001", "1E-05"],
    [1 / 3, float(np.nextafter(1 / 3, 1))],
    [2**63 + 1, f"0{2**63 + 1}"],
    [2**63 + 2],
    [pd.Timestamp("2024-01-02"), date(2024, 1, 2), "2024-01-02 00:00:00.000000000"],
    [pd.Timestamp("2024-01-02 01:00", tz="Europe/Paris"), "2024-01-02T00:00:00Z"],
    [time(9, 30), "09:30:00.000000"],
    [pd.Timedelta(days=2), "2 days"],
    ["caf\u00e9", "cafe\u0301", " caf\u00e9 "],
    ["clay"],
    ["Clay"],
    ["2024-13-45"],
    ["1e999"],
]


@pytest.mark.parametrize("offset", range(10))
def test_match_levels_matches_every_representation(offset):
    levels = [values[offset % len(values)] for values in EQUIVALENT_VALUES]
    for index, values in enumerate(EQUIVALENT_VALUES):
        assert match_levels(values, levels).tolist() == [index] * len(values)


def test_match_levels_keeps_distinct_texts_of_one_number():
    assert match_levels(["1.10", "1.1", "1.100", "2"], ["1.1", "1.10"]).tolist() == [1, 0, -1, -1]
