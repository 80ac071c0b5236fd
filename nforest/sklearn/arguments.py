"""Check the table, the targets and the weights that `fit` is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..runtime.records import Array, require
from ..runtime.tabular.cells import distinct, is_missing
from ..runtime.tabular.columns import are_names, unmasked

_GAPS = "y has missing values (NaN): leave those rows out"


def checked_table(X: Any) -> Any:
    """A table with names as it is, and anything else as an array that scikit-learn has checked."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X  # scikit-learn's check would pass it, in the time of several predictions
    first = X[0] if isinstance(X, list | tuple) and X else X  # a sparse matrix may be a Mapping
    if isinstance(first, Mapping) and not hasattr(X, "toarray") or hasattr(X, "columns"):
        return X
    mixed = np.array(X, object) if isinstance(X, list | tuple) else unmasked(X)
    return check_array(mixed, dtype=None, ensure_all_finite=False, input_name="X")


def checked_labels(y: Any) -> Array:
    labels: Array = column_or_1d(unmasked(y), warn=True)
    if labels.dtype == object:
        gaps = [x for x in distinct(labels.tolist()) if not isinstance(x, str) and is_missing(x)]
        require(not gaps, _GAPS)
    _require_no_missing_times(labels)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def checked_values(y: Any) -> Array:
    y = unmasked(y)
    values: Array = check_array(y, ensure_2d=False, dtype=float, input_name="y")
    _require_no_missing_times(np.asarray(y))
    return values


def in_order_of(y: Any, y_val: Any) -> Any:
    """`y_val`, with its columns in the order of `y` if both are DataFrames of the same names."""
    if not all(hasattr(each, "columns") and hasattr(each, "dtypes") for each in (y, y_val)):
        return y_val
    names, given = list(y.columns), list(y_val.columns)
    by_name = are_names(names) and names != given and set(names) == set(given)
    return y_val[names] if by_name else y_val


def checked_weights(given: Any, count: int, name: str) -> Array:
    if given is None or np.isscalar(given):
        given = np.full(count, 1.0 if given is None else given)
    weights: Array = check_array(unmasked(given), ensure_2d=False, dtype=float, input_name=name)
    require(weights.shape == (count,), f"{name} has the shape {weights.shape}, not ({count},)")
    require(weights.min() >= 0, f"{name} has negative weights")
    require(weights.any(), f"{name} leaves every weight at zero")
    return weights


def class_weights(given: Any, classes: Array, totals: Array) -> Array:
    """Each class's factor. `totals` are the classes' sums of sample weights.

    scikit-learn's own function balances by weight only from 1.7, and takes the class "1" for 1.
    """
    if isinstance(given, Mapping):
        names = classes.tolist()
        unknown = [name for name in given if name not in names]
        covered = all(name in given for name in names)  # a fold may lack a rare class
        require(covered or not unknown, f"class_weight has {unknown}, and the classes are {names}")
        return np.array([given.get(name, 1) for name in names], float)
    if given is None:
        return np.ones(len(classes))
    require(str(given) == "balanced", f"class_weight is {given!r}, not 'balanced' or a dictionary")
    return np.asarray(totals.mean() / np.where(totals > 0, totals, np.inf))


def _require_no_missing_times(y: Array) -> None:
    """As a number, NaT is finite."""
    require(y.dtype.kind not in "mM" or not np.isnat(y).any(), _GAPS)
