from math import inf

import pytest

from nanlasso._util.digits import interval_text


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.65991, 9.2691, 2.4731), "2.47 (0.66 to 9.27)"),
        ((1.0000101, 1.0000382, 1.0000241), "1.000024 (1.00001 to 1.000038)"),
        ((0.00276, 1459.2), "0.00276 to 1460"),
        ((-inf, inf, 0.0), "0 (-inf to inf)"),
        ((2.0, 2.0), "2 to 2"),
    ],
)
def test_the_digits_follow_the_width(numbers, text):
    assert interval_text(*numbers) == text
