"""Real worker processes, bound to 127.0.0.1."""

import datetime
import gc
import os
import pickle
import signal as signals
import socket
import sys
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Client, Future, LocalCluster, Security
from distributed.comm import connect
from scipy import sparse
from sklearn.base import clone

from gbdt_hist import HistGBClassifier, HistGBRegressor, __version__, load
from gbdt_hist._cluster import dask_job, dask_link, dask_transports
from gbdt_hist._cluster.containers import cut
from gbdt_hist.dask import DaskHistGBClassifier, DaskHistGBRanker, DaskHistGBRegressor
from tests.cluster.threads import assert_same_model
from tests.core.engine import mixed_problem
from tests.problems import problem, signal

SMALL = {"max_iter": 3, "max_leaf_nodes": 8, "random_state": 0}
X, Y = signal(3000)


@contextmanager
def local_client(n_workers, is_default=True, **settings):
    addresses = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    addresses["host"] = "127.0.0.1"
    with (
        # Else an idle worker may take over a partition that a test has placed.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **addresses | settings) as cluster,
        Client(cluster, set_as_default=is_default) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_client(3) as client:
        yield client


def spread(client, values, ends=(0, 10, 10, 1500, 1501, 3000), owners=(0, 1, 1, 0, 0)):
    """Empty and very uneven partitions. By default the third worker has none."""
    workers, blocks = sorted(client.nthreads()), []
    for (start, stop), owner in zip(pairwise(ends), owners, strict=True):
        part = cut(values, start, stop)
        block = client.scatter([part], workers=[workers[owner]], hash=False)[0]
        if isinstance(values, pd.DataFrame):
            blocks.append(block)
        else:
            blocks.append(da.from_delayed(block, part.shape, meta=part[:0]))
    if isinstance(values, pd.DataFrame):
        return dd.from_delayed(blocks, meta=values[:0], verify_meta=False).persist()
    return da.concatenate(blocks)


def fit_and_compare(client, **parameters):
    model = DaskHistGBRegressor(client=client, **SMALL | parameters)
    alone = model.to_local().fit(X, Y)
    assert_same_model(model.fit(spread(client, X), spread(client, Y)), alone)


def count_fits():
    return len(dask_link._links)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def endless_fit(client):
    """The future of a fit that is under way on two workers, and is over after the block."""
    model = DaskHistGBRegressor(client=client, max_iter=10**7)
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(model.fit, spread(client, X), Y)
        try:
            wait_until(lambda: fit.done() or sum(client.run(count_connections).values()) == 2)
            yield fit
        finally:
            cancel_fits(client)
    wait_until(lambda: not any(client.run(count_fits).values()))


def count_connections():
    return sum(len(link.comms) for link in dask_link._links.values())


def cancel_fits(client):
    client.cancel([Future(key, client) for key in list(client.futures) if "gbdt_hist-fit" in key])


@pytest.mark.parametrize("mode", ["data", "feature"])
@pytest.mark.parametrize(
    ("kind", "task"),
    [
        (DaskHistGBRegressor, "huber"),
        (DaskHistGBClassifier, "classes"),
        (DaskHistGBRanker, "ranking"),
    ],
)
def test_same_model_as_one_machine(client, kind, task, mode):
    case, held = problem(task, 3000), problem(task, 400, seed=1)
    validation = {"X_val": held.X, "y_val": held.y}
    validation |= {f"{name}_val": values for name, values in held.extra.items()}
    alone = case.model(**SMALL).fit(case.X, case.y, np.abs(Y), **case.extra, **validation)
    model = kind(**SMALL, **case.parameters, tree_learner=mode)
    # The arguments are cut differently, and only the third worker has validation rows.
    validation["X_val"] = spread(client, held.X, (0, 400), [2])
    extra = {name: da.from_array(values, 1100) for name, values in case.extra.items()}
    rows = spread(client, case.X)
    model.fit(rows, da.from_array(case.y, 700), np.abs(Y), **extra, **validation)
    assert_same_model(model, alone)
    assert isinstance(model.predict(rows), da.Array)
    np.testing.assert_array_equal(model.predict(rows).compute(), alone.predict(case.X))
    assert model.score(rows, spread(client, case.y), **extra) == alone.score(
        case.X, case.y, **case.extra
    )


def test_frames_with_a_class_and_a_level_on_one_worker(client):
    is_early = np.arange(3000) < 10
    frame = pd.DataFrame({"x": X[:, 0], "town": np.where(is_early, "Oslo", "Bodø")})
    frame["code"] = pd.Categorical(np.digitize(X[:, 1], [-1, 0, 1]))
    frame["label"] = np.where(is_early, "rare", np.where(Y > 0, "up", "down"))
    lazy, columns = spread(client, frame, owners=(2, 1, 1, 0, 1)), ["x", "town", "code"]
    model = DaskHistGBClassifier(**SMALL).fit(lazy[columns], lazy["label"])
    alone = HistGBClassifier(**SMALL).fit(frame[columns], frame["label"])
    assert_same_model(model, alone)
    for method in ("predict", "predict_proba", "apply"):
        found = getattr(model, method)(lazy[columns]).compute()
        np.testing.assert_array_equal(found, getattr(alone, method)(frame[columns]))


def table_to_reorder():
    """A fit does not depend on the order of these rows, as long as each stays whole."""
    table = pd.DataFrame(X).add_prefix("x")
    return table.assign(key=np.arange(3000) % 97, y=Y, weight=1 + np.abs(Y), offset=X[:, 1])


KEYS = pd.DataFrame({"key": np.arange(97), "other": 0})
COLUMNS = [f"x{feature}" for feature in range(5)]
REORDER = {
    "shuffle": lambda table: table.shuffle("key"),
    "merge": lambda table: table.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False),
    "sort": lambda table: table.sort_values("key"),
}


@pytest.mark.parametrize(
    ("how", "method", "as_arrays"),
    [("shuffle", "disk", False), ("sort", "disk", True), ("merge", "p2p", False)],
)
def test_rows_stay_in_step_when_they_are_reordered(client, tmp_path, how, method, as_arrays):
    table = table_to_reorder()
    lazy = dd.from_pandas(table, 6)
    if how == "sort" and dask.__version__ < "2026":
        pytest.skip("Dask cuts the sort of each array at other keys, which is refused.")
    if method == "p2p":
        # Dask joins the files into larger partitions the fewer columns it reads.
        lazy.to_parquet(tmp_path)
        lazy = dd.read_parquet(tmp_path)

    def arguments(frame, convert=lambda column: column):
        names = {"X": COLUMNS, "y": "y", "sample_weight": "weight", "offset": "offset"}
        return {name: convert(frame[columns]) for name, columns in names.items()}

    def fit(model, given):
        return model.fit(**given, **{f"{name}_val": values for name, values in given.items()})

    alone = fit(HistGBRegressor(**SMALL), in_memory := arguments(table, np.asarray))
    with dask.config.set({"dataframe.shuffle.method": method}):
        given = arguments(REORDER[how](lazy), lambda each: each.values if as_arrays else each)
        model = fit(DaskHistGBRegressor(**SMALL), given)
        assert model.score(**given) == pytest.approx(alone.score(**in_memory))
        found = model.predict(given["X"], offset=given["offset"]).compute()
    np.testing.assert_allclose(model.validation_score_, alone.validation_score_)
    np.testing.assert_allclose(np.sort(found), np.sort(alone.predict(X, offset=X[:, 1])))


def test_rows_that_cannot_be_paired_are_refused(client):
    table = table_to_reorder()
    lazy, model = dd.from_pandas(table, 6), DaskHistGBRegressor(**SMALL).fit(da.from_array(X), Y)
    first, second = (lazy.shuffle("key", npartitions=n) for n in (3, 4))
    apart = [dd.from_pandas(table.sample(frac=1, random_state=n), 1, sort=False) for n in (0, 1)]
    for method in model.score, clone(model).fit:
        with pytest.raises(ValueError, match="X and y come from different shuffles"):
            method(first[COLUMNS].values, second["y"].values)
    cuts = [0, 10, 96], [0, 50, 96]
    first, second = (lazy.set_index("key", divisions=keys) for keys in cuts)
    for method in model.score, clone(model).fit:
        with pytest.raises(ValueError, match="X and y come from different shuffles"):
            method(first[COLUMNS].values, second["y"].values)
    model.fit(lazy[COLUMNS], lazy["y"])
    for method in model.score, clone(model).fit:
        with pytest.raises(ValueError, match="y has the rows of X in another order"):
            method(apart[0][COLUMNS], apart[1]["y"])


def send_to_a_busy_worker(addresses, rank):
    """Dask's connections break if what they send is left unread for long."""
    message = bytes(2**25)
    with dask_link.DaskLink("secret", addresses, rank, f"busy-{rank}") as link:
        if isinstance(link.transport, dask_transports.CommTransport):
            wait_until(lambda: rank == 0 or link.transport.sources[0].qsize())
        elif sys.platform == "linux":
            writer = link.transport.targets[1 - rank]
            assert writer.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 0
        return link.shift(message, 1) == message


def test_a_busy_worker_keeps_its_connection(client):
    addresses = sorted(client.nthreads())[:2]
    client.run(dask_link.install_handler)
    tasks = [
        client.submit(send_to_a_busy_worker, addresses, rank, key=f"busy-{rank}", workers=[address])
        for rank, address in enumerate(addresses)
    ]
    assert client.gather(tasks) == [True, True]


def test_voting_on_sparse_blocks(client):
    dense, y = mixed_problem(3000)
    rows = spread(client, sparse.csr_array(dense))
    model = DaskHistGBRegressor(**SMALL, tree_learner="voting", top_k=5).fit(rows, y)
    assert model.score(rows, y) > 0.995 * HistGBRegressor(**SMALL).fit(dense, y).score(dense, y)


def test_long_messages_and_warm_start(client):
    X, y = signal(100_000)
    model = DaskHistGBRegressor(**SMALL, tree_learner="feature", warm_start=True)
    alone = model.to_local().fit(X, y).set_params(max_iter=5).fit(X, y)
    rows = da.from_array(X, (40_000, 5))
    assert_same_model(model.fit(rows, y).set_params(max_iter=5).fit(rows, y), alone)


def test_the_estimator_travels_without_its_client(client, tmp_path):
    rows, offset = da.from_array(X, (1000, 2)), da.from_array(X[:, 3], 700)
    model = DaskHistGBRegressor(client=client, **SMALL).fit(rows, Y, offset=offset)
    assert clone(model).get_params() == model.get_params()
    model.save(tmp_path / "model")
    assert type(model.to_local()) is HistGBRegressor
    expected = model.predict(rows, offset=offset).compute()
    for other in (
        model,
        model.to_local(),
        pickle.loads(pickle.dumps(model)),
        load(tmp_path / "model"),
    ):
        np.testing.assert_array_equal(other.predict(X, offset=X[:, 3]), expected)


def test_bad_input(client):
    model, rows = DaskHistGBRegressor(**SMALL), spread(client, X)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(rows, np.where(np.arange(3000) == 20, np.nan, Y))
    with pytest.raises(ValueError, match="y has 2999 rows"):
        model.fit(rows, Y[1:])
    with pytest.raises(ValueError, match=r"y is a path or a string .* frame\[column\]"):
        model.fit(rows, "price")
    with pytest.raises(TypeError, match="must be a Dask array"):
        model.fit(X, Y)
    with pytest.raises(ValueError, match="no rows"):
        model.fit(rows[:0], Y[:0])
    with pytest.raises(ValueError, match="X_val has no rows"):
        model.fit(rows, Y, X_val=rows[:0], y_val=Y[:0])
    with pytest.raises(ValueError, match="Callbacks"):
        model.set_callbacks()
    assert not hasattr(model, "n_iter_")
    fit_and_compare(client)


def test_a_client_of_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(dask_job, "__version__", "0.0.1")
    with pytest.raises(ValueError, match=rf"has gbdt_hist 0\.0\.1, but .* has {__version__}"):
        fit_and_compare(client)


def test_a_worker_without_the_package_is_named(client):
    worker = min(client.nthreads())
    client.run(lambda: sys.modules.update({"gbdt_hist._version": None}), workers=[worker])
    try:
        with pytest.raises(ValueError, match=f"{worker} cannot import it"):
            fit_and_compare(client)
    finally:
        client.run(lambda: sys.modules.pop("gbdt_hist._version"), workers=[worker])


@pytest.mark.parametrize("wrap", [da.from_array, dd.from_array])
def test_predictions_keep_their_persisted_input(client, wrap):
    model = DaskHistGBRegressor(**SMALL).fit(da.from_array(X), Y)
    lazy = model.predict((wrap(X, 1000) + 1).persist(), offset=(wrap(Y, 1000) + 1).persist())
    gc.collect()
    time.sleep(0.3)  # For the scheduler to hear of any future that was dropped.
    np.testing.assert_array_equal(lazy.compute(), model.predict(X + 1, offset=Y + 1))


@pytest.mark.parametrize("method", ["predict", "apply"])
def test_wrong_columns_are_refused_at_the_call(client, method):
    frame = dd.from_array(X, columns=list("abcde"))
    call = getattr(DaskHistGBRegressor(**SMALL).fit(frame, Y), method)
    for wrong, message in (
        (frame[list("edcba")], "feature names"),
        (frame[list("abcd")], "feature names"),
        (frame["a"], "Expected 2D"),
        (da.from_array(X[:, 1:]), "X has 4 features"),
    ):
        with pytest.raises(ValueError, match=message):
            call(wrong)


def test_two_fits_at_once(client):
    with endless_fit(client) as other, ThreadPoolExecutor(2) as pool:
        for fit in [pool.submit(fit_and_compare, client, max_depth=depth) for depth in (2, 3)]:
            fit.result()
        assert not other.done()


def test_cancelled_fit(client):
    with endless_fit(client) as fit:
        cancel_fits(client)
        with pytest.raises(CancelledError):
            fit.result(30)
    fit_and_compare(client)


def test_ctrl_c(client):
    def interrupt():
        wait_until(lambda: sum(client.run(count_connections).values()) == 2)
        if sys.platform == "win32":
            signals.raise_signal(signals.SIGINT)
        else:
            signals.pthread_kill(threading.main_thread().ident, signals.SIGINT)

    model, rows = DaskHistGBRegressor(client=client, max_iter=10**7), spread(client, X)
    before = signals.signal(signals.SIGINT, signals.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, Y)
    signals.signal(signals.SIGINT, before)
    wait_until(lambda: not any(client.run(count_fits).values()))


def test_a_fit_ends_with_its_client(client):
    with Client(client.scheduler.address, set_as_default=False) as other:
        model = DaskHistGBRegressor(client=other, max_iter=10**7)
        fit = partial(pytest.raises, Exception, model.fit, spread(other, X), Y)
        # Dask may never answer a call that is under way as its client closes.
        threading.Thread(target=fit, daemon=True).start()
        wait_until(lambda: sum(client.run(count_connections).values()) == 2)
    wait_until(lambda: not any(client.run(count_fits).values()))


def listening():
    return {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}


def test_no_port_is_opened_and_a_stranger_is_turned_away(client):
    async def knock(address):
        comm = await connect(address)
        await comm.write({"op": dask_link.HANDLER, "secret": "guess", "caller": 1, "called": 0})
        answer = await comm.read()
        await comm.close()
        return answer

    before = client.run(listening)
    assert {address.ip for each in before.values() for address in each} == {"127.0.0.1"}
    with endless_fit(client) as fit:
        assert client.run(listening) == before
        assert client.sync(knock, min(client.nthreads())) is False
        assert not fit.done()


def test_killed_worker(client):
    with endless_fit(client) as fit:
        victim = sorted(client.nthreads())[1]
        psutil.Process(client.run(os.getpid)[victim]).kill()
        with pytest.raises(ConnectionError, match="lost the worker"):
            fit.result(30)
        wait_until(lambda: victim not in client.nthreads())
    fit_and_compare(client)


def self_signed(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, private = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path = folder / "test.pem"
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, private, serialization.NoEncryption())
    )
    roles = {f"tls_{role}_cert": str(path) for role in ("client", "scheduler", "worker")}
    return Security(require_encryption=True, tls_ca_file=str(path), **roles)


def protocols():
    links = dask_link._links.values()
    return [comm.peer_address.partition(":")[0] for link in links for comm in link.comms.values()]


def test_tls_stays_encrypted(tmp_path):
    with local_client(2, security=self_signed(tmp_path), protocol="tls") as client:
        client.wait_for_workers(2)
        with endless_fit(client):
            assert list(client.run(protocols).values()) == [["tls"], ["tls"]]
        fit_and_compare(client)
        test_a_busy_worker_keeps_its_connection(client)


def test_workers_within_one_process():
    with local_client(3, processes=False, host=None) as client:
        fit_and_compare(client, tree_learner="feature")


def test_groups_and_watched_sets(client):
    settings = {**SMALL, "cv": 3, "scoring": ["r2", "loss"], "time_budget": 1000}
    groups = np.arange(3000) % 9
    alone = HistGBRegressor(**settings).fit(X, Y, groups=groups, eval_sets={"new": (X, -Y)})
    lazy, sets = spread(client, X), {"new": (da.from_array(X, (1000, -1)), -Y)}
    model = DaskHistGBRegressor(**settings).fit(
        lazy, Y, groups=spread(client, groups), eval_sets=sets
    )
    assert_same_model(model, alone)
    np.testing.assert_equal(model.history_, alone.history_)
    assert model.time_budget == 1000
    assert (
        model.truncated(1).predict(lazy).compute().tolist()
        == alone.truncated(1).predict(X).tolist()
    )
