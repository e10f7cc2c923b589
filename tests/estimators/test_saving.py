import copy
import hashlib
import json
import math
import os
import pickle
import pickletools
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from gbdt_hist import HistGBClassifier, HistGBRegressor, load
from gbdt_hist._model.archive import read_archive, write_archive
from tests.golden import frame, numbers, predictions, rows_for
from tests.golden.__main__ import cases, squared_error

X = numbers()
Y = X[:, 0]


def by_file(model, path):
    model.save(path)
    return load(path)


def by_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def by_skops(model, path):
    kind = type(model)
    return skops.io.loads(skops.io.dumps(model), trusted=[f"{kind.__module__}.{kind.__name__}"])


TRIPS = {
    "file": by_file,
    "pickle": lambda model, path: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, path: copy.deepcopy(model),
    "joblib": by_joblib,
    "skops": by_skops,
}
POSIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX files")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gbdt"


@pytest.mark.parametrize("name", sorted(cases().keys() - {"own-loss"}))
def test_every_kind_survives_every_trip(name, tmp_path):
    model, y, arguments = cases()[name]
    model.set_params(max_iter=4).fit(rows_for(name), y, **arguments)
    model.save(tmp_path / "first")
    for way, trip in TRIPS.items():
        back = trip(model, tmp_path / way)
        assert type(back) is type(model)
        assert vars(back).keys() == vars(model).keys()
        np.testing.assert_equal(predictions(back, name), predictions(model, name))
        np.testing.assert_array_equal(back.feature_importances_, model.feature_importances_)
        back.save(tmp_path / "second")
        assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


@pytest.mark.parametrize("way", TRIPS)
def test_a_restored_model_carries_on_as_one_longer_fit(way, path):
    settings = {"subsample": 0.7, "random_state": 3, "warm_start": True}
    first = TRIPS[way](HistGBRegressor(max_iter=3, **settings).fit(X, Y), path)
    longer = HistGBRegressor(max_iter=6, **settings).fit(X, Y)
    resumed = first.set_params(max_iter=6).fit(X, Y)
    np.testing.assert_array_equal(resumed.predict(X), longer.predict(X))


@pytest.mark.parametrize("way", ["file", "pickle"])
def test_parameters_keep_their_types(way, path):
    generator = np.random.RandomState(5)
    model = HistGBClassifier(
        max_iter=np.int16(2),
        class_weight={0: 1, 1: np.float32(2)},
        interaction_cst=[{0, 1}, (2, 3)],
        categorical_features=np.zeros(4, bool),
        random_state=generator,
    ).fit(X, (Y > 0) * 1)
    before, after = model.get_params(), TRIPS[way](model, path).get_params()
    assert after.pop("random_state").rand() == before.pop("random_state").rand()
    assert repr(after) == repr(before)


def test_a_file_holds_other_containers_as_plain_ones(path):
    model = HistGBRegressor(
        max_iter=2, categorical_features=pd.Index(["shop"]), interaction_cst=[range(3)]
    ).fit(frame(), Y)
    back = by_file(model, path)
    assert (back.categorical_features, back.interaction_cst) == (["shop"], [[0, 1, 2]])
    assert isinstance(model.categorical_features, pd.Index)


def test_a_function_is_kept_by_a_pickle_and_named_by_a_file(path):
    model = HistGBRegressor(max_iter=2, loss=squared_error).fit(X, Y)
    assert pickle.loads(pickle.dumps(model)).loss is squared_error
    back = by_file(by_file(model, path), path)
    np.testing.assert_array_equal(back.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="loss was the function squared_error"):
        clone(back).fit(X, Y)
    back.set_params(loss=squared_error).fit(X, Y)
    np.testing.assert_array_equal(back.predict(X), model.predict(X))


class Subclass(HistGBRegressor):
    pass


def test_a_subclass_and_added_attributes(path):
    model = Subclass(max_iter=2).fit(X, Y)
    model.trained_on_, model.owner = "March", pd.Timestamp(0)
    back = pickle.loads(pickle.dumps(model))
    assert (type(back), back.trained_on_, back.owner) == (Subclass, "March", model.owner)
    with pytest.warns(UserWarning, match="cannot hold the attribute owner"):
        back = by_file(model, path)
    assert (type(back), back.trained_on_) == (HistGBRegressor, "March")


def test_a_pickle_names_only_the_estimator_and_arrays_and_holds_no_cache():
    model = HistGBRegressor(max_iter=2, random_state=np.random.RandomState(0)).fit(frame(), Y)
    content = pickle.dumps(model, protocol=3)
    names = {arg for op, arg, _ in pickletools.genops(content) if op.name == "GLOBAL"}
    assert {name.split()[1] for name in names} == {
        "HistGBRegressor",
        "ndarray",
        "dtype",
        "_reconstruct",
    }
    model.predict(frame())
    assert pickle.dumps(model, protocol=3) == content


def test_the_size_does_not_grow_with_the_training_rows():
    sizes = [
        len(pickle.dumps(HistGBRegressor(max_iter=2, max_leaf_nodes=4).fit(rows, rows[:, 0])))
        for rows in (X, np.tile(X, (40, 1)))
    ]
    assert abs(sizes[1] - sizes[0]) < 20


def test_an_unfitted_estimator_pickles_but_is_not_saved(path):
    assert pickle.loads(pickle.dumps(HistGBRegressor(max_iter=-1))).max_iter == -1
    with pytest.raises(NotFittedError):
        HistGBRegressor().save(path)
    assert not path.exists()


def test_a_file_from_a_big_endian_machine(path):
    model = HistGBClassifier(max_iter=2).fit(frame(), np.where(Y > 0, "yes", "no"))
    model.save(path)
    arrays = read_archive(path)
    write_archive(path, {key: a.astype(a.dtype.newbyteorder(">")) for key, a in arrays.items()})
    np.testing.assert_equal(predictions(load(path), "frame"), predictions(model, "frame"))


def test_the_file_is_laid_out_as_documented(path):
    model = HistGBRegressor(max_iter=2).fit(X, Y)
    model.save(path)
    with path.open("rb") as file:
        assert file.readline() == b"gbdt_hist model\n"
        index = json.loads(file.readline())
        arrays = {name: np.fromfile(file, kind, math.prod(shape)) for name, kind, shape in index}
        assert file.read() == hashlib.sha256(path.read_bytes()[:-32]).digest()
    np.testing.assert_array_equal(arrays["leaf_value"], model._model.forest.leaves["value"])


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    HistGBRegressor(max_iter=1).fit(X, Y).save(path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        HistGBRegressor(max_iter=2).fit(X, Y).save(path)
    assert load(path).n_iter_ == 1
    assert list(path.parent.iterdir()) == [path]


@POSIX_ONLY
def test_saving_again_keeps_permissions_and_links(path):
    HistGBRegressor(max_iter=1).fit(X, Y).save(str(path))
    path.chmod(0o640)
    link = path.with_name("current")
    link.symlink_to(path)
    HistGBRegressor(max_iter=2).fit(X, Y).save(link)
    assert (link.is_symlink(), load(path).n_iter_, path.stat().st_mode & 0o777) == (True, 2, 0o640)


@pytest.mark.skipif(
    sys.platform == "win32" or os.geteuid() != 0, reason="only root may give a file away"
)
def test_saving_again_keeps_the_owner_and_group_but_not_the_time(path):
    path.touch()
    os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    HistGBRegressor(max_iter=1).fit(X, Y).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    assert path.stat().st_mtime > 0


@POSIX_ONLY
def test_a_model_passes_through_a_named_pipe(path):
    model = HistGBRegressor(max_iter=2).fit(X, Y)
    os.mkfifo(path)
    # The model fits in a pipe's buffer, so neither end waits.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as named:
        model.save(path)
        content = named.read()
    reader, writer = os.pipe()
    with open(reader, "rb"):
        with open(writer, "wb") as stream:
            stream.write(content)
        np.testing.assert_array_equal(load(f"/dev/fd/{reader}").predict(X), model.predict(X))
    assert path.is_fifo()


@POSIX_ONLY
def test_saving_to_a_descriptor_writes_to_the_open_file(path):
    model = HistGBRegressor(max_iter=2).fit(X, Y)
    model.save(path)
    with path.with_name("output").open("w+b") as file:
        model.save(f"/dev/fd/{file.fileno()}")
        file.seek(0)
        assert file.read() == path.read_bytes()


@pytest.mark.parametrize("name", ["no/such/folder/model", "folder"])
def test_a_failed_save_names_the_users_path(name, tmp_path):
    (tmp_path / "folder").mkdir()
    model = HistGBRegressor(max_iter=1).fit([[0], [1]], [0, 1])
    with pytest.raises((FileNotFoundError, IsADirectoryError, PermissionError)) as caught:
        model.save(tmp_path / name)
    assert caught.value.filename == str(tmp_path / name)


@pytest.mark.parametrize("scale", [1e-99, 1, 1e99])
@pytest.mark.parametrize("sampling", [{}, {"subsample": 0.3}, {"goss_a": 0.1}])
def test_counts_and_gains_of_any_fit_pass_the_checks(sampling, scale):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    model = HistGBRegressor(max_iter=15, monotonic_cst=[1, -1], random_state=0, **sampling)
    model.fit(X, X.sum(axis=1) * scale)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("kind", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_a_generator_goes_on_where_it_was_saved(kind, tmp_path):
    model = HistGBRegressor(max_iter=1).fit([[0.0], [1.0]], [0.0, 1.0])
    model.generator_ = np.random.Generator(getattr(np.random, kind)(5))
    model.generator_.integers(10, size=3, dtype=np.uint32)
    model.save(tmp_path / "model")
    found = load(tmp_path / "model").generator_
    assert found.bytes(100) == model.generator_.bytes(100)
