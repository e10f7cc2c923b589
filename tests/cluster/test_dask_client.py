"""Apart from the other tests of Dask, which keep a default client open."""

import pytest
from distributed import default_client

from gbdt_hist.dask import DaskHistGBRegressor
from tests.cluster.test_dask import fit_and_compare, local_client


def test_a_client_that_is_not_the_default():
    with local_client(2, is_default=False) as client:
        with pytest.raises(ValueError, match="No clients found"):
            default_client()
        with pytest.raises(ValueError, match="fit needs a Dask client"):
            DaskHistGBRegressor().fit([[0]], [0])
        fit_and_compare(client)
