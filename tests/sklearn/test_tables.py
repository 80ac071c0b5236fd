"""Tables as users have them, the splits in their words, and the saved estimator."""

import dataclasses
import io
import itertools
import json
import pickle
import re
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import python
from sklearn.linear_model import LinearRegression

import nforest
from nforest.sklearn import NeuralForestClassifier, NeuralForestRegressor

QUICK = {"trees": 32, "depth": 3, "max_steps": 60, "random_state": 0}
TOWNS = {"Oslo": 0, "Köln": 4, "Lyon": -3, None: 2}


@pytest.fixture(scope="module")
def table():
    """Each column adds its own part to the target, and so does each kind of gap."""
    rng, n = np.random.default_rng(0), 1500
    age, weight = rng.uniform(20, 80, n).round(1), rng.uniform(50, 90, n).round(1)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.2, np.nan, age),
            "weight": weight,
            "town": rng.choice(list(TOWNS), n),
            "member": rng.random(n) < 0.5,
            "ward": pd.Categorical(rng.choice([1, 2, 3, None], n)),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 200, n), "D"),
            "empty": np.nan,
        }
    )
    y = (frame.age / 10).fillna(12) - weight / 10 + 2 * frame.member + 3 * (frame.ward == 2)
    y += [TOWNS[town if isinstance(town, str) else None] for town in frame.town]
    return frame, (y + 2 * (frame.seen > "2020-04-01")).to_numpy()


@pytest.fixture(scope="module")
def fitted(table):
    return NeuralForestRegressor(**QUICK).fit(table[0][:1000], table[1][:1000])


def test_it_learns_from_every_kind_of_column(table, fitted):
    frame, y = table
    assert np.abs(fitted.predict(frame[1000:]) - y[1000:]).mean() < 0.4  # a lost column costs 1
    assert fitted.feature_names_in_.tolist() == list(frame)
    assert (fitted.feature_importances_[:-1] > 0.01).all() and not fitted.feature_importances_[-1]


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


FORMS = {
    "reordered": lambda f: f[f.columns[::-1]].assign(note="x"),
    "nullable": lambda f: f.convert_dtypes(),
    "objects": lambda f: f.astype(object),
    "other categories": lambda f: f.astype({"town": pd.CategoricalDtype(["Lyon", "Köln", "Oslo"])}),
    "through a CSV": lambda f: pd.read_csv(io.StringIO(f.to_csv())),
    "text": lambda f: pd.read_csv(io.StringIO(f.to_csv()), dtype=str, na_filter=False),
    "wards as text": lambda f: f.assign(ward=f.ward.astype(float).map("{:.1f}".format, "ignore")),
    "dates as text": lambda f: f.astype({"seen": str}),
    "padded": lambda f: f.assign(town=" " + f.town.fillna("")),
    "zoned": lambda f: f.assign(seen=f.seen.dt.tz_localize("UTC").dt.tz_convert("+09:00")),
    "polars": lambda f: pl.DataFrame(records(f)).cast({"town": pl.Categorical}),
    "Arrow's interface": lambda f: SimpleNamespace(
        column_names=list(f)[::-1], columns=[f[name].to_numpy() for name in list(f)[::-1]]
    ),
    "records": records,
    "columns": lambda f: f.to_dict("list"),
    "array": lambda f: f.to_numpy(),
    "lists": lambda f: f.to_numpy().tolist(),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_values(form, table, fitted):
    frame = table[0][:50]
    for model in (fitted, fitted.frozen_):
        np.testing.assert_array_equal(model.predict(FORMS[form](frame)), fitted.predict(frame))


@pytest.mark.parametrize(
    "form", ["nullable", "objects", "polars", "records", "lists", "dates as text"]
)
def test_every_form_of_a_table_gives_the_same_fit(form, table, fitted):
    frame = FORMS[form](table[0][:1000])
    model = NeuralForestRegressor(categorical_features=[4], **QUICK).fit(frame, table[1][:1000])
    np.testing.assert_array_equal(model.predict(frame), fitted.predict(table[0][:1000]))


def test_one_row_may_be_a_series_or_a_dictionary(table, fitted):
    for row in (table[0].iloc[3], table[0].iloc[3].to_dict()):
        assert fitted.frozen_.predict(row) == fitted.predict(table[0])[3]


def test_an_unseen_level_is_an_average_one(table, fitted):
    with pytest.warns(UserWarning, match="'town' has none of the levels .* holds 'Rome'"):
        means = {t: fitted.predict(table[0].assign(town=t)).mean() for t in ("Oslo", "Rome", None)}
    assert means["Oslo"] - 0.1 < means["Rome"] < means[None] + 0.1


DAYS, CODES = pd.to_datetime(["2020-01-01", "2020-01-02"]), [10**17 + 1, 10**17 + 2]


def stumps(cells, **settings):
    """Fitted to give each cell's place in `cells`."""
    frame, places = pd.DataFrame({"c": pd.Series(cells).repeat(20)}), np.arange(len(cells))
    return NeuralForestRegressor(32, 2, 1, 0, **settings).fit(frame, places.repeat(20))


@pytest.mark.parametrize(
    "trained, given",
    [
        (["00501", "02134"], [501, 2134]),
        ([501, 2134], ["00501", "2134.0"]),
        (["01", "1"], ["01", 1]),
        (["false", "true"], [False, True]),
        ([False, True], [0, 1]),
        (DAYS.as_unit("ns"), DAYS.as_unit("s")),
        (DAYS, ["2020-01-01", "2020-01-02T00:00"]),
        (CODES, pd.array([*CODES, None], "Int64")),
        (pd.Categorical([*CODES, None]), CODES),
    ],
)
def test_a_level_is_known_however_it_is_spelled(trained, given):
    found = stumps(trained, categorical_features=["c"]).predict(pd.DataFrame({"c": given}))
    np.testing.assert_allclose(found[:2], [0, 1], atol=0.05)


def test_codes_with_underscores_are_not_numbers():
    found = stumps(["1_12", "11_2"]).predict({"c": ["1_12", "11_2"]})
    np.testing.assert_allclose(found, [0, 1], atol=0.05)


def test_durations_and_plain_numbers_are_not_taken_for_each_other():
    days, durations = [3, 5], pd.to_timedelta([3, 5], "D")
    model = stumps(durations)
    np.testing.assert_allclose(model.predict({"c": list(durations)}), [0, 1], atol=0.05)
    assert "c > 346000 seconds" in model.export_text()  # four days, rounded
    for trained, given in ((days, durations), (durations, days)):
        with pytest.raises(ValueError, match="column 'c': .* was fitted on (numbers|durations)"):
            stumps(trained).predict(pd.DataFrame({"c": given}))


@pytest.mark.parametrize("form", ["${}", "1,{:03}", "{} %", "01/02/19{:02}"])
def test_figures_that_are_read_as_categories_are_named(form):
    with pytest.warns(UserWarning, match="'c' holds text such as .* read as categories"):
        stumps([form.format(number) for number in range(70)])


LABELS = [None, [0, 1], [1, 0], ["x0", "x1"], ["x1", "x0"], ["0", "1"], ["1", "0"]]


@pytest.mark.parametrize("trained", [None, [1, 0], ["x0", "x1"], ["0", "1"]])
def test_names_count_only_where_scikit_learns_do(trained):
    x = np.random.default_rng(0).normal(size=(60, 2))

    def framed(labels):
        return x if labels is None else pd.DataFrame(x, columns=labels)

    def outcome(method, table):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            return method(table), [str(each.message).split(",")[0] for each in caught]

    model = NeuralForestRegressor(8, 2, 1, 0).fit(framed(trained), x[:, 0])
    peer, in_order = (
        LinearRegression().fit(framed(trained), x[:, 0]),
        model.predict(framed(trained)),
    )
    assert hasattr(model, "feature_names_in_") == hasattr(peer, "feature_names_in_")
    for labels, ours in itertools.product(LABELS, (model, model.frozen_)):
        try:
            expected = in_order, outcome(peer.predict, framed(labels))[1]
        except ValueError:  # it refuses other names, and the same in another order
            if set(labels) != set(trained):
                pytest.raises(ValueError, ours.predict, framed(labels)).match("lacks these")
                continue
            expected = model.predict(pd.DataFrame(x[:, ::-1], columns=trained)), []
        found = outcome(ours.predict, framed(labels))
        assert (found[0] == expected[0]).all() and found[1] == expected[1]
    with pytest.raises(TypeError, match="only some columns are named"):
        model.fit(framed(["a", 1]), x[:, 0])


def test_a_word_among_numbers_is_a_gap(table, fitted):
    frame, y = table[0][:1000], table[1][:1000]
    marked = frame.assign(age=frame.age.astype(object).fillna("?"))
    with pytest.warns(UserWarning, match=r"'age' holds numbers and '\?', which is read as a gap"):
        model = NeuralForestRegressor(**QUICK).fit(marked, y)
    for each in (marked, frame):
        np.testing.assert_array_equal(model.frozen_.predict(each), fitted.predict(frame))
    with pytest.raises(ValueError, match="it holds 'old'"):
        model.predict(frame.assign(age="old"))
    with pytest.warns(UserWarning, match="'c' holds numbers and '<1', so it is read as categories"):
        stumps(["<1", *map(str, range(1, 20))])


def test_bad_tables_are_refused_by_name(table, fitted):
    frame = table[0]
    for bad, message in [
        (frame.drop(columns="town"), "lacks these feature names: town"),
        (pd.concat([frame, frame.age], axis=1), "two columns named age"),
        (frame.assign(age="old"), "column 'age': it holds 'old'"),
        (frame.assign(age=np.inf), "column 'age': it holds infinity"),
        (frame.assign(seen=3.0), "column 'seen': .* fitted on times"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.predict(bad)


def test_rare_levels_do_not_give_away_their_targets():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    frame = pd.DataFrame(
        {"x": x, "code": rng.integers(600, size=3000).astype(str).astype(object) + "c"}
    )
    y = x + rng.normal(size=3000)
    model = NeuralForestRegressor(**QUICK).fit(frame[:2000], y[:2000])
    assert np.square(model.predict(frame[2000:]) - x[2000:]).mean() < 0.06


def test_many_categories_of_noise_leave_the_odds_even():
    rng = np.random.default_rng(0)
    x, y = rng.integers(30, size=(2000, 20)), rng.random(1500) < 0.5
    model = NeuralForestClassifier(categorical_features=range(20), **QUICK).fit(x[:1500], y)
    assert np.abs(model.predict_proba(x[1500:]) - 0.5).mean() < 0.06


def test_levels_that_differ_only_in_a_slope_are_told_apart():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(60, size=4000), rng.uniform(-1, 1, 4000)])
    y = rng.choice([-1, 1], 60)[x[:, 0].astype(int)] * x[:, 1]
    model = NeuralForestRegressor(categorical_features=[True, False], **QUICK)
    assert model.fit(x[:3000], y[:3000]).score(x[3000:], y[3000:]) > 0.95


def as_python(text):
    """A tree's text, which then runs on a row's cells and ranks."""
    text = re.sub(r"((?:rank\d*|missing)\(\w+\))", r"ranks['\1']", text)
    text = re.sub(r"if (\w+)( .*) or missing:", r"if gap(\1) or \1\2:", text)
    text = re.sub(r"if (\w+) is (not )?missing:", r"if \2gap(\1):", text)
    text = re.sub(r"if (\w+)( .*) and not missing:", r"if not gap(\1) and \1\2:", text)
    return re.sub(r"(\d{4}-\S+):", r"Timestamp('\1'):", text).replace("add ", "total += ")


@pytest.mark.parametrize("terms", [1, 3])
def test_the_text_of_the_trees_computes_the_predictions(terms, table):
    frame, y = table
    model = NeuralForestRegressor(12, 4, 1, l1=0.1, random_state=0, max_split_features=terms)
    model.fit(frame, y)
    text = "\n".join(model.export_text(tree) for tree in range(12))
    assert ("rank(" in text) == (terms > 1) and "town" in text and "member is True" in text
    code, ranks, totals = compile(as_python(text), "", "exec"), model.frozen_.ranks(frame), []
    for index, row in enumerate(frame[:200].to_dict("records")):
        row |= {"gap": pd.isna, "Timestamp": pd.Timestamp, "total": model.frozen_.bias[0]}
        row |= {"ranks": {name: values[index] for name, values in ranks.items()}}
        row["ward"] = row["ward"] if pd.isna(row["ward"]) else str(int(row["ward"]))
        exec(code, row)
        totals.append(row["total"])
    assert np.isclose(totals, model.predict(frame[:200]), atol=0.01).mean() > 0.97  # it is rounded
    assert model.export_text(0, max_depth=1).splitlines()[1:] == ["    ...", "else:", "    ..."]


def test_a_saved_estimator_runs_on_numpy_alone(table, folder, cli):
    frame = table[0].drop(columns="seen")
    model = NeuralForestClassifier(**QUICK).fit(frame, np.where(table[1] > 3, "high", "low"))
    model.save("model.npz")
    for copy in (nforest.load_estimator("model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(frame), model.predict_proba(frame))
        np.testing.assert_array_equal(copy.predict(frame), model.predict(frame))
    assert cli("export", "model=model.npz", "format=module", "output=exported")[0] == 0
    row = records(frame)[0]
    code = f"""
import sys
sys.modules.update(dict.fromkeys("torch sklearn pandas scipy numba".split()))
import nforest, exported
for model in (nforest.load_estimator("model.npz"), exported):
    print(model.predict_proba({row}).tolist())
"""
    lines = python("-c", code).stdout.splitlines()
    assert [json.loads(line) for line in lines] == [model.predict_proba(frame[:1]).tolist()] * 2
    for load in (nforest.load, nforest.load_forest):
        with pytest.raises(ValueError, match="use nforest.load_estimator"):
            load("model.npz")


def test_a_forest_that_reads_past_its_units_is_refused(fitted):
    forest = dataclasses.replace(fitted.frozen_.forest, units=fitted.frozen_.forest.units + 99)
    with pytest.raises(ValueError, match="index outside"):
        dataclasses.replace(fitted.frozen_, forest=forest)


@pytest.mark.parametrize("kind", [float, int])
def test_a_masked_cell_is_a_gap(kind):
    rng = np.random.default_rng(0)
    numbers, hidden = rng.integers(0, 50, (300, 2)), rng.random((300, 2)) < 0.2
    gaps, masked = np.where(hidden, np.nan, numbers), np.ma.array(numbers, kind, mask=hidden)
    y = np.where(hidden[:, 0], 100, numbers[:, 0])
    plain = NeuralForestRegressor(**QUICK).fit(gaps, y)
    expected = plain.predict(gaps)
    assert np.array_equal(NeuralForestRegressor(**QUICK).fit(masked, y).predict(masked), expected)
    assert np.array_equal(plain.frozen_.predict(masked), expected)
    assert np.array_equal(plain.frozen_.predict(dict(enumerate(masked.T))), expected)
    for estimator in (NeuralForestRegressor(), NeuralForestClassifier()):
        with pytest.raises(ValueError, match="NaN"):
            estimator.fit(numbers, masked[:, 0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_validation_targets_are_matched_by_name(frame):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = frame({"up": X[:, 0], "down": -X[:, 0] + X[:, 1]})
    predictions = [
        NeuralForestRegressor(**QUICK)
        .fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:][order])
        .predict(X)
        for order in (["up", "down"], ["down", "up"])
    ]
    assert np.array_equal(*predictions)
