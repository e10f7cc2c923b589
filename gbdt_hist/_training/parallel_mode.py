"""The ways in which workers can share the growing of a tree."""

from dataclasses import dataclass

from .._core.common.cluster import ALONE, Cluster
from .._core.grow.exchange import ByFeatures, ByRows, Exchange, Local
from .._core.grow.voting import ByVote

MODES = ("data", "feature", "voting")


@dataclass(frozen=True)
class ParallelMode:
    #: All workers of the fit.
    workers: Cluster = ALONE
    mode: str = "data"
    top_k: int = 20

    @property
    def holders(self) -> Cluster:
        """The workers among whom the rows are divided."""
        return ALONE if self.mode == "feature" or self.workers.size == 1 else self.workers

    @property
    def block_sharers(self) -> int | None:
        """How many workers divide the blocks of features, or None on one machine."""
        return None if self.workers.size == 1 else self.workers.size // self.holders.size

    def exchange(self, n_features: int) -> Exchange:
        if self.workers.size == 1:
            return Local()
        if self.mode == "feature":
            return ByFeatures(self.workers)
        # A vote merges 2 * top_k features for each of two leaves, and the data mode all for one.
        if self.mode == "voting" and n_features > 4 * self.top_k:
            return ByVote(self.workers, self.top_k)
        return ByRows(self.workers)


SERIAL = ParallelMode()
