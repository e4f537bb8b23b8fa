"""Comparisons that allow for rounding, but never for a NaN or a wrong shape."""

import numpy as np


def assert_close(actual, expected, label="", tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected), label
    np.testing.assert_allclose(
        actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=label
    )


def assert_terms_close(actual, expected, tolerance=1e-9):
    assert set(actual) == set(expected)
    for path in expected:
        assert_close(actual[path], expected[path], path, tolerance)
