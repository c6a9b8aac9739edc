"""A layout names the same places in Python and in compiled code."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from parimutuel.core.layout import WIDTH, Layout, Number, Part, Rows, Values


class Inner(Layout):
    by_level = Rows(WIDTH)
    table = Values(2, WIDTH)
    count = Number()


class Outer(Layout):
    first = Number()
    inner = Part(Inner)
    row = Rows()
    pair = Values(2)


def fill(rows, values, width):
    outer = Outer(rows, values, width)
    outer.first = 1
    outer.inner.by_level[width - 1, 1] = 2
    outer.inner.table[1][0] = 3
    outer.inner.count += 4
    outer.row[:] = 5
    outer.pair[1] = outer.inner.count + outer.inner.table.size


@pytest.mark.parametrize("function", [fill, numba.njit(fill)], ids=["plain", "compiled"])
@pytest.mark.parametrize("width", [1, 3])
def test_fields_follow_one_another(function, width):
    size = Outer.size(width)
    rows = np.zeros((size.rows, 2))
    values = np.zeros(size.values)
    function(rows, values, width)
    gap = [0] * (width - 1)
    assert_array_equal(rows, [*([0, 0] for _ in gap), [0, 2], [5, 5]])
    assert_array_equal(values, [1, 0, *gap, 3, *gap, 4, 0, 4 + 2 * width])


def test_a_view_takes_the_fields_that_another_has_too():
    class Other(Layout):
        pair = Values(2)
        unknown = Number()
        inner = Part(Inner)

    other = Other(np.ones((1, 2)), np.arange(1.0, 7), 1)
    rows, values = np.zeros((2, 2)), np.zeros(6)
    Outer(rows, values, 1).take(other)
    assert_array_equal(rows, [[1, 1], [0, 0]])
    assert_array_equal(values, [0, 4, 5, 6, 1, 2])


def test_a_misspelt_field_does_not_compile():
    with pytest.raises(numba.TypingError, match="frist"):
        numba.njit(lambda rows, values: Outer(rows, values, 1).frist)(np.zeros((2, 2)), np.zeros(9))
