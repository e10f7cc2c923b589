"""Changes the derived features that a model holds, without changing any prediction."""

from dataclasses import replace

import numpy as np

from .._input.derived import Derived
from .model import Model


def without_unused_derived(model: Model) -> Model:
    """Drop the derived features that no split reads. They are then neither stored nor computed."""
    schema = model.schema
    if not schema.derived:
        return model
    used = np.unique(model.forest.splits["feature"]) - schema.n_features
    return with_derived(model, schema.derived.take(used[used >= 0].tolist()))


def with_derived(model: Model, derived: Derived) -> Model:
    """The model over other derived features, which include all that it reads."""
    schema, forest = model.schema, model.forest
    if derived == schema.derived:
        return model
    numbers = {
        feature: number for number, feature in enumerate(derived.features, schema.n_features)
    }
    moved = [numbers.get(feature, -1) for feature in schema.derived.features]
    renumbered = np.array([*range(schema.n_features), *moved])
    splits, terms = forest.splits.copy(), forest.terms.copy()
    for records in splits, terms:
        records["feature"] = renumbered[records["feature"]]
    forest = replace(forest, splits=splits, terms=terms)
    return Model(replace(schema, derived=derived), forest, model.link)
