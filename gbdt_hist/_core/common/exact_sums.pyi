from collections.abc import Sequence

import numpy as np

from .cluster import Cluster

def exact_sums(groups: Sequence[np.ndarray], cluster: Cluster) -> np.ndarray: ...
def exact_sum(terms: np.ndarray, cluster: Cluster = ...) -> float: ...
