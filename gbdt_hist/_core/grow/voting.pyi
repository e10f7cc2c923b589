from ..common.cluster import Cluster
from .exchange import SharedSearch

class ByVote(SharedSearch):
    def __init__(self, cluster: Cluster, top_k: int) -> None: ...
