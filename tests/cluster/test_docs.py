"""The manual's two examples, and that of `mpi.fit`, each on real workers."""

import dask.dataframe as dd
import pandas as pd

from gbdt_hist import HistGBClassifier, HistGBRegressor, load
from tests.cluster.test_dask import local_client
from tests.cluster.test_mpi import run_ranks
from tests.cluster.threads import assert_same_model
from tests.problems import signal
from tests.test_docs import ROOT, examples

ON_DASK, ON_MPI = examples(ROOT / "docs/clusters.md")
MPI_DOCTEST = "import doctest; assert doctest.testmod(mpi) == (0, 5)"
X, Y = signal(200)
FRAME = pd.DataFrame(X, columns=list("abcde"))


def test_the_dask_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dd.from_pandas(FRAME.assign(returned=Y > 0), 2).to_parquet("orders")
    with local_client(2, is_default=False) as client:
        names = {"scheduler_address": client.scheduler.address}
        exec(ON_DASK, names)
        with names["client"]:
            assert names["probabilities"].compute().shape == (200, 2)
    assert_same_model(load("model.gbdt"), HistGBClassifier(random_state=0).fit(FRAME, Y > 0))


def test_the_mpi_examples(tmp_path):
    (tmp_path / "prices").mkdir()
    for rank, part in FRAME.assign(price=Y).groupby(FRAME.index // 70):
        part.to_parquet(tmp_path / f"prices/part-{rank}.parquet")
    (tmp_path / "train.py").write_text(ON_MPI + MPI_DOCTEST)
    job = run_ranks("train.py", folder=tmp_path)
    assert job.returncode == 0, job.stderr
    assert_same_model(load(tmp_path / "model.gbdt"), HistGBRegressor(random_state=0).fit(FRAME, Y))
