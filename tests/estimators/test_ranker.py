import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from gbdt_hist import HistGBRanker
from tests.problems import problem, signal


def test_rows_of_a_query_need_not_be_adjacent():
    data = problem("ranking")
    grouped = data.take(data.extra["qid"].argsort(kind="stable"))
    named = data._replace(extra={"qid": [f"query {each:02}" for each in data.extra["qid"]]})
    assert_array_equal(named.fit().predict(data.X), grouped.fit().predict(data.X))


def test_learns_the_order_within_queries_not_between_them():
    X, y = signal(4000)
    qid = np.arange(4000) // 20
    X[:, 4] = qid % 2
    model = HistGBRanker(max_iter=30).fit(X, np.digitize(y, [0, 1]) + 2 * X[:, 4], qid=qid)
    scores = model.predict(X)
    assert np.corrcoef(scores, y)[0, 1] > 0.8
    assert abs(np.corrcoef(scores, X[:, 4])[0, 1]) < 0.2


def test_score_is_the_weighted_mean_ndcg():
    data = problem("ranking")
    model, qid = data.fit(max_iter=2), data.extra["qid"]
    gains, scores = (each.reshape(40, 25).T for each in (2**data.y - 1, model.predict(data.X)))
    expected = ndcg_score(gains, scores, k=10, sample_weight=np.arange(25))
    assert model.score(data.X, data.y, qid * 1.0, qid=qid) == pytest.approx(expected)


def by_query(model, X, y, qid):
    return model.score(X, y, qid=qid)


@pytest.mark.parametrize("scoring", ["loss", None, by_query])
def test_early_stopping_on_given_queries(scoring):
    data, unseen = problem("ranking"), problem("ranking", seed=1)
    model = data.model(max_iter=500, n_iter_no_change=3, scoring=scoring)
    qid_val = unseen.extra["qid"]
    model.fit(data.X, data.y, **data.extra, X_val=unseen.X, y_val=unseen.y, qid_val=qid_val)
    assert model.n_iter_ < 500
    assert model.validation_score_.max() == model.score(unseen.X, unseen.y, qid=qid_val)


def test_qid_is_routed():
    data = problem("ranking")
    search = GridSearchCV(
        data.model(), {"max_iter": [1, 30]}, cv=GroupKFold(3), error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(data.X, data.y, qid=data.extra["qid"], groups=data.extra["qid"])
    assert search.best_params_ == {"max_iter": 30}


@pytest.mark.parametrize("qid", [np.zeros(12_000), np.arange(12_000)])
def test_one_huge_query_and_queries_of_one_row(qid):
    data = problem("ranking", 12_000)._replace(extra={"qid": qid})
    assert data.fit().score(data.X, data.y, qid=qid) > 0.9


def test_refusals():
    data = problem("ranking")
    with pytest.raises(ValueError, match="needs qid"):
        data.model().fit(data.X, data.y)
    with pytest.raises(ValueError, match="needs qid"):
        data.fit().score(data.X, data.y)
    with pytest.raises(ValueError, match="qid_val"):
        data.model().fit(data.X, data.y, **data.extra, X_val=data.X, y_val=data.y)
    for y in (data.y - 1, data.y * 11):
        with pytest.raises(ValueError, match="from 0 to 31"):
            data._replace(y=y).fit()
