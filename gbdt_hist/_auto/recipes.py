"""The models that each effort tries. docs/algorithms/blends.md has their measurements."""

import math
from dataclasses import dataclass, replace

from .._training.boosting import Settings

# Beyond this many rows, trees get more leaves, as the square root of the rows.
_USUAL_ROWS = 15_000
_MAX_LEAF_FACTOR = 8


@dataclass(frozen=True, kw_only=True)
class Member:
    """One boosted model of a blend."""

    name: str
    #: The share of the ridge regression's scores that the trees start from.
    ridge_share: float
    max_leaves: int
    min_samples_leaf: int
    max_features: float
    #: Whether its depth is limited to that of a balanced tree with these leaves.
    is_shallow: bool = False
    random_thresholds: bool = False
    #: Whether several outputs have one tree a round.
    shares_trees: bool = False

    def settings(self, shared: Settings, n_rows: int) -> Settings:
        factor = min(max(math.sqrt(n_rows / _USUAL_ROWS), 1), _MAX_LEAF_FACTOR)
        max_leaves = round(self.max_leaves * factor)
        tree = replace(
            shared.tree,
            max_leaves=max_leaves,
            max_depth=(max_leaves - 1).bit_length() if self.is_shallow else None,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            random_thresholds=self.random_thresholds,
        )
        return replace(shared, tree=tree, shares_trees=self.shares_trees)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    members: tuple[Member, ...]
    #: The search holds out fifths of the rows, one at a time, until it has scored this many.
    n_held: int
    search_rate: float
    max_search_rounds: int
    #: The learning rate of a member with weight 1, as a multiple of that of max_iter="auto".
    rate_factor: float

    def shared_settings(self, settings: Settings) -> Settings:
        """The settings for the shared bins, with the smallest min_samples_leaf of any member.

        Binning drops the features that cannot fill a leaf of that size.
        """
        least = min(member.min_samples_leaf for member in self.members)
        return replace(settings, bins=replace(settings.bins, min_samples_leaf=least))


_LARGE = Member(
    name="large trees", ridge_share=0.5, max_leaves=24, min_samples_leaf=4, max_features=0.35
)
_SMALL = Member(
    name="small trees",
    ridge_share=1.0,
    max_leaves=8,
    min_samples_leaf=10,
    max_features=0.35,
    is_shallow=True,
)
_RANDOM = Member(
    name="random trees",
    ridge_share=0.3,
    max_leaves=16,
    min_samples_leaf=5,
    max_features=0.7,
    random_thresholds=True,
    shares_trees=True,
)
_TINY = Member(
    name="tiny random trees",
    ridge_share=0.6,
    max_leaves=4,
    min_samples_leaf=10,
    max_features=0.6,
    is_shallow=True,
    random_thresholds=True,
)

RECIPES = {
    "fast": Recipe(
        members=(_LARGE, _SMALL, _RANDOM),
        n_held=300,
        search_rate=0.3,
        max_search_rounds=110,
        rate_factor=2.0,
    ),
    "best": Recipe(
        members=(_LARGE, _SMALL, _RANDOM, _TINY),
        n_held=8000,
        search_rate=0.2,
        max_search_rounds=300,
        rate_factor=0.75,
    ),
}
