"""A fit or prediction in batches gives the bits that the table in memory gives."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit

from gbdt_hist import AutoHistGBRegressor, HistGBClassifier, HistGBRanker, HistGBRegressor
from gbdt_hist._binning import binned_rows, edges
from gbdt_hist._estimators.progress import reading_bar
from gbdt_hist._input import batch_readers, stream
from tests.releases import needs

pytestmark = needs("polars", "1.34")
N = 11_000


def make_table():
    rng = np.random.default_rng(0)

    def gaps(values, share=0.1):
        return pa.array(values, mask=rng.random(N) < share)

    a, b, day = rng.normal(size=N), rng.normal(size=N), rng.integers(0, 900, N)
    shop, kind, word = rng.integers(0, 700, N), rng.integers(0, 12, N), rng.integers(0, 9, N)
    is_late = np.arange(N) > 9000
    y = a * b + (day % 7 == 0) + rng.normal(size=700)[shop] + (kind == 3) + (word == 2)
    y += rng.normal(size=N)
    features = {
        "a": gaps(a),
        "shop": gaps([f"s{each}" for each in shop]),
        "b": np.where(rng.random(N) < 0.01, np.inf, b).astype(np.float32),
        "count": pa.array(rng.poisson(2, N), mask=is_late & (a > 0)),
        "flag": pa.array(b > 0, mask=is_late & (a < 0)),
        "late": pa.array(y + rng.normal(size=N), mask=~is_late | (a < 1)),
        "late_text": pa.array(np.where(a > 0, "u", "v"), mask=~is_late),
        "blank": pa.nulls(N, pa.float64()),
        "constant": np.ones(N),
        "day": day.astype("M8[D]"),
        "size": pa.array(rng.choice(["s", "m", "l"], N)).dictionary_encode(),
        "money": pa.array(np.round(b, 2)).cast(pa.decimal128(9, 2)),
        "note": [f"the w{w} of item {n}" for w, n in zip(word, rng.integers(0, N, N), strict=True)],
        **{f"kind{k}": (kind == k) * (1 + shop % 3) for k in range(12)},
    }
    others = {
        "y": y,
        "y2": a - b,
        "label": np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])],
        "grade": np.digitize(y, [0, 1, 2]),
        "w": rng.integers(0, 4, N) / 2,
        "base": b / 3,
        "query": rng.integers(0, 900, N),
    }
    return pa.table(features | others), list(features)


TABLE, ALL = make_table()
NO_WORDS = [name for name in ALL if name != "note"]  # Words turn the bundling of others off.
FEW = ["a", "b", "count", "late", "shop", "kind1", "kind2", "kind3"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(stream, "BATCH_VALUES", 1)
    monkeypatch.setattr(stream, "MIN_BATCH_ROWS", 3001)
    monkeypatch.setattr(batch_readers, "_SMALL_FILE_ROWS", 2000)
    monkeypatch.setattr(batch_readers, "_POLARS_COLUMN_SHARE", 0.4)
    monkeypatch.setattr(binned_rows, "_ROWS_AT_ONCE", 4000)
    monkeypatch.setattr(edges, "SAMPLE_ROWS", 2500)


def write(table, folder, cuts=(0, 20, 20, 7000)):
    folder.mkdir(exist_ok=True)
    for k, (start, stop) in enumerate(zip(cuts, [*cuts[1:], len(table)], strict=True)):
        pq.write_table(table[start:stop], folder / f"{k}.parquet", row_group_size=2500)
    return folder


SOURCES = {
    "arrow": (ds.dataset, lambda source: source.to_table()),
    "polars": (pl.scan_parquet, lambda source: source.collect()),
}


def assert_same(model, expected):
    assert pickle.dumps(model._model.schema) == pickle.dumps(expected._model.schema)
    for name in ("splits", "leaves", "base_score", "ranks"):
        one, other = (getattr(each._model.forest, name) for each in (model, expected))
        assert_array_equal(one, other)
    np.testing.assert_equal(model.history_, expected.history_)


def reads_a(model, X, y, sample_weight=None):
    return r2_score(y, model.predict(X)) + np.nansum(X["a"].to_numpy())


def regressor(**parameters):
    return HistGBRegressor(**{"max_iter": 6, "random_state": 0, "n_jobs": 1, **parameters})


Y = {"y": "y"}
CASES = {
    "defaults": (regressor(learning_rate=0.5, max_iter=9), NO_WORDS, Y),
    "words": (regressor(n_jobs=2), ALL, Y),
    "classes": (
        HistGBClassifier(max_iter=4, random_state=0),
        FEW,
        {"y": "label", "sample_weight": "w"},
    ),
    "ranker": (HistGBRanker(max_iter=5, random_state=0), NO_WORDS, {"y": "grade", "qid": "query"}),
    "split": (regressor(early_stopping=True), FEW, {"y": "y", "offset": "base"}),
    "groups": (regressor(), FEW, {"y": "y", "groups": "query"}),
    "cv": (regressor(cv=TimeSeriesSplit(3), scoring=reads_a), FEW, Y),
    "targets": (regressor(multi_strategy="shared_tree"), FEW, {"y": ["y", "y2"]}),
    "dropout": (regressor(dropout_rate=0.5, max_iter=10), FEW, Y),
    "fine bins": (regressor(max_bins=700, early_stopping=True), FEW, Y),
    "fine bins, regrown": (regressor(max_bins=700, learning_rate=0.5, max_iter=9), FEW, Y),
    "declared": (regressor(categorical_features=["count", "kind1"]), FEW, Y),
    "quantiles": (regressor(loss="quantile", quantile=[0.2, 0.8], max_iter=3), FEW, Y),
}


@pytest.mark.parametrize(
    ("case", "library"),
    [
        *((case, "arrow") for case in CASES),
        *((case, "polars") for case in ("defaults", "classes", "cv")),
    ],
)
def test_same_model(case, library, tmp_path):
    (unfitted, features, names), (scan, collect) = CASES[case], SOURCES[library]
    source = scan(write(TABLE.select([*features, *np.hstack([*names.values()])]), tmp_path))
    frame = collect(source)
    X = frame.select(features)
    values = {k: frame[v] if isinstance(v, str) else frame.select(v) for k, v in names.items()}
    model, expected = clone(unfitted).fit(source, **names), clone(unfitted).fit(X, **values)
    assert_same(model, expected)
    assert_array_equal(model.predict(source), expected.predict(X))
    names, values = ({k: v for k, v in each.items() if k != "groups"} for each in (names, values))
    assert model.score(source, **names) == expected.score(X, **values)


@pytest.fixture
def files(tmp_path):
    return write(TABLE.select([*FEW, "y"]), tmp_path / "files")


X, TARGET = TABLE.select(FEW), TABLE["y"]


@pytest.mark.parametrize("library", SOURCES)
def test_validation_sets_and_warm_start(library, files, tmp_path):
    scan, later = SOURCES[library][0], TABLE[8000:]
    other = scan(write(later.select([*FEW, "w", "y", "label"]), tmp_path / "other", [0]))
    X_val, y_val, weights = later.select(FEW), later["y"], later["w"]
    model, expected = regressor(warm_start=True), regressor(warm_start=True)
    model.fit(scan(files), "y", X_val=other, y_val="y", sample_weight_val="w")
    expected.fit(X, TARGET, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    assert_same(model, expected)
    # The earlier trees split within the bins of these rows.
    more = {"max_iter": 14, "learning_rate": 0.9, "dropout_rate": 0.3}
    model.set_params(**more).fit(other, "y", eval_sets={"first": (scan(files), "y")})
    expected.set_params(**more).fit(X_val, y_val, eval_sets={"first": (X, TARGET)})
    assert_same(model, expected)


def test_duplicated_rows_stay_together(tmp_path):
    rows = np.arange(N) // 2
    source = ds.dataset(write(TABLE.select([*FEW, "y"]).take(rows), tmp_path))
    assert_same(regressor().fit(source, "y"), regressor().fit(X.take(rows), TARGET.take(rows)))


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc"])
def test_partitions_and_filters(kind, tmp_path):
    table = TABLE.select(["a", "b", "y", "grade"])[:3000]
    ds.write_dataset(
        table, tmp_path, format=kind, partitioning=["grade"], partitioning_flavor="hive"
    )
    source = ds.dataset(tmp_path, format=kind, partitioning="hive")
    source = source.filter((ds.field("b") > -1) & (ds.field("grade") != 1))
    whole = source.to_table()
    assert_same(regressor().fit(source, "y"), regressor().fit(whole.drop(["y"]), whole["y"]))


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc"])
def test_a_filter_by_position(kind, tmp_path):
    table = TABLE.select(["grade", "a", "b", "y"])[:600]
    ds.write_dataset(
        table, tmp_path, format=kind, partitioning=["grade"], partitioning_flavor="hive"
    )
    source = ds.dataset(tmp_path, format=kind, partitioning="hive")
    whole = source.to_table(filter=(ds.field("b") > 0) & (ds.field("grade") != 1))
    source = source.filter((ds.field(1) > 0) & (ds.field(3) != 1))
    model, expected = regressor().fit(source, "y"), regressor().fit(whole.drop(["y"]), whole["y"])
    assert_same(model, expected)
    assert_array_equal(model.predict(source), expected.predict(whole.drop(["y"])))


def indexed_frame(names):
    """Shuffled rows, whose index gives their target away."""
    frame = TABLE.select(["a", "count", "y"])[:300].to_pandas().sort_values("y")
    levels = [np.arange(300), np.arange(300) // 10][: len(names)]
    return frame.set_index(levels).rename_axis(names).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "names", [[None], [None, None], ["a"], ["__null_dask_index__"], ["id"], ["id", None]], ids=str
)
def test_a_stored_index_is_no_feature(names, tmp_path):
    frame, path = indexed_frame(names), tmp_path / "0.parquet"
    frame.to_parquet(path)
    features, table = frame.drop(columns="y"), pq.read_table(path).drop(["y"])
    expected = regressor().fit(features, frame["y"])
    given = [(ds.dataset(path), "y"), (table, frame["y"]), (table.to_batches()[0], frame["y"])]
    if "id" not in names:  # polars does not keep what tells a named index from a column.
        eager = pl.read_parquet(path).drop("y")
        given += [(pl.scan_parquet(path), "y"), (eager, frame["y"])]
        given += [(eager.to_pandas(), frame["y"])]
    for source, y in given:
        assert_same(regressor().fit(source, y), expected)
        assert_array_equal(expected.predict(source), expected.predict(features))


def test_a_stored_index_is_no_target():
    frame = indexed_frame(["id"])
    features, targets = frame[["a"]], frame[["y"]].assign(negated=-frame["y"])
    model = regressor().fit(features, pa.Table.from_pandas(targets))
    assert_same(model, regressor().fit(features, targets))


def test_a_stored_index_is_read_where_it_is_named(tmp_path):
    frame = indexed_frame(["id"])
    frame.to_parquet(tmp_path / "0.parquet")
    source, features, y = ds.dataset(tmp_path), frame.drop(columns="y"), frame["y"]
    expected = regressor().fit(features, y, sample_weight=frame.index)
    assert_same(regressor().fit(source, "y", sample_weight="id"), expected)
    features = features.assign(id=frame.index)
    expected = regressor().fit(features, y)
    assert_same(
        regressor().fit(ds.dataset(tmp_path, source.schema.remove_metadata()), "y"), expected
    )
    for each in source, source.to_table().drop(["y"]):
        assert_array_equal(expected.predict(each), expected.predict(features))


@pytest.mark.parametrize("name", [None, "id"])
def test_only_some_files_store_an_index(name, tmp_path):
    frame, paths = indexed_frame([name]), [str(tmp_path / each) for each in "01"]
    frame.reset_index(drop=True).to_parquet(paths[0])
    frame.to_parquet(paths[1])
    both = pd.concat([frame, frame])
    expected = regressor().fit(both.drop(columns="y"), both["y"])
    for source in ds.dataset(paths), ds.dataset(paths[::-1]):
        assert_same(regressor().fit(source, "y"), expected)
    with pytest.raises(ValueError, match=r"schemas .* differ: column .* absent"):
        regressor().fit(source, "y", groups=name or "__index_level_0__")


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_files_that_leave_a_type_open(kind, tmp_path):
    table = TABLE.select(["a", "b", "y"])[:200]
    whole_numbers = table.set_column(1, "b", pa.array(np.arange(200, dtype=np.float32)))
    parts = [table, table[:0], table.set_column(0, "a", pa.nulls(200)), whole_numbers]
    for k, part in enumerate(parts):
        (pq.write_table if kind == "parquet" else pyarrow.csv.write_csv)(part, tmp_path / f"{k}")
    source = ds.dataset(tmp_path, format=kind)
    whole = source.to_table()
    expected = regressor().fit(whole.drop(["y"]), whole["y"])
    assert_same(regressor().fit(source, "y"), expected)
    # A dataset takes its types from its first file.
    paths = [str(tmp_path / name) for name in "20"]
    with pytest.raises(ValueError, match=r"'a' is null in .* but double in .* `schema=`"):
        regressor().fit(ds.dataset(paths, format=kind), "y")
    regressor().fit(ds.dataset(paths, source.schema, kind), "y")


def test_every_method_reads_batches(files):
    model, source = regressor().fit(X, TARGET), ds.dataset(files)
    assert_array_equal(model.apply(source), model.apply(X))
    assert_array_equal(model.shap_values(source), model.shap_values(X))
    stages = model.staged_predict(source, offset="y")
    assert_array_equal([*stages], [*model.staged_predict(X, offset=TARGET)])
    with pytest.raises(ValueError, match="yet now missing:\n- b"):
        model.predict(pl.scan_parquet(files).drop("b"))


def test_the_automatic_estimators_read_it_whole():
    frame, unfitted = TABLE.select(["a", "count", "y"])[:80], AutoHistGBRegressor(random_state=0)
    model = clone(unfitted).fit(ds.dataset(frame), "y")
    expected = clone(unfitted).fit(frame.drop(["y"]), frame["y"])
    assert_array_equal(model.predict(ds.dataset(frame)), expected.predict(frame.drop(["y"])))


def test_a_scan_is_read_some_columns_at_a_time_and_a_query_in_all(files):
    def widths(source):
        batches = stream.Stream(source, "X", partial(reading_bar, False)).read(FEW, False)
        return {batch.source.shape[1] for batch in batches}

    assert widths(ds.dataset(files)) == {2}
    assert widths(pl.scan_parquet(files)) == {4}
    assert widths(pl.scan_parquet(files).sort("a")) == {8}


def test_a_fit_at_the_defaults_reads_each_column_twice(tmp_path, capsys):
    source = ds.dataset(write(TABLE.select(["a", "b", "shop", "day", "y"]), tmp_path))
    regressor(verbose=1, learning_rate=0.9).fit(source, "y")
    assert capsys.readouterr().err.count("Reading X:   0%") == 2


def test_linear_leaves_are_refused(files):
    with pytest.raises(ValueError, match=r"linear_leaves=True .* read in batches"):
        regressor(linear_leaves=True).fit(ds.dataset(files), "y")


@pytest.mark.parametrize("library", SOURCES)
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.drop(["b"]),
        lambda table: table.set_column(1, "b", table["b"].cast(pa.string())),
    ],
)
def test_schemas_that_differ(change, library, files):
    pq.write_table(change(pq.read_table(files / "3.parquet")), files / "3.parquet")
    with pytest.raises(ValueError, match=r"schemas of the files of X differ.*\bb\b"):
        regressor().fit(SOURCES[library][0](files), "y")


@pytest.mark.parametrize("library", SOURCES)
@pytest.mark.parametrize("place", [slice(4, 60), slice(-6, None)])
def test_a_damaged_file(place, library, files):
    content = bytearray((files / "3.parquet").read_bytes())
    content[place] = b"\xff" * len(content[place])
    (files / "3.parquet").write_bytes(content)
    with pytest.raises(ValueError, match="3.parquet.*damaged" if library == "arrow" else "damaged"):
        regressor().fit(SOURCES[library][0](files), "y")


class AtSecondPass:
    """A splitter, which a fit calls between its passes."""

    def __init__(self, action):
        self.action = action

    def split(self, X, y, groups):
        self.action()
        yield np.arange(len(X) - 500), np.arange(len(X) - 500, len(X))


@pytest.mark.parametrize("library", SOURCES)
@pytest.mark.parametrize(("step", "cause"), [(-1, "now has other values"), (2, "11,000 rows")])
def test_a_file_that_is_rewritten(step, cause, library, files):
    def rewrite():
        table = pq.read_table(files / "0.parquet")
        pq.write_table(table.take(np.arange(20)[::step]), files / "0.parquet")

    cause = cause if library == "arrow" else "rewritten"  # polars keeps the old footer.
    with pytest.raises(ValueError, match=f"X changed between two passes.*{cause}"):
        regressor(cv=AtSecondPass(rewrite)).fit(SOURCES[library][0](files), "y")


def test_a_query_with_no_fixed_order(files):
    shuffled = pl.scan_parquet(files).sort(pl.int_range(pl.len()).shuffle())
    model = regressor().fit(X, TARGET)
    for call in (
        lambda: regressor().fit(shuffled, "y"),
        lambda: regressor().fit(shuffled.select("shop"), TARGET),
        lambda: model.score(shuffled, "y"),
        lambda: model.score(shuffled, TARGET),
    ):
        with pytest.raises(ValueError, match=r"changed between two passes.*Sort it"):
            call()


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_pass_leaves_the_estimator(error, files, monkeypatch):
    def fail(*_):
        raise error

    model = regressor().fit(X, TARGET)
    model.set_params(cv=AtSecondPass(lambda: monkeypatch.setattr(stream, "_checksum", fail)))
    before = dict(vars(model))
    with pytest.raises(error):
        model.fit(ds.dataset(files), "y")
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
