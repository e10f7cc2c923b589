"""No other format computes calendar parts or words, so a model that reads any is refused."""

from .._model.derived import without_unused_derived
from .._model.describe import split_label
from .._model.model import Model


def without_derived(model: Model) -> Model:
    """The same model over the user's columns alone."""
    model = without_unused_derived(model)
    schema = model.schema
    if schema.derived:
        raise ValueError(
            "The format cannot express the calendar parts and words that this model derives "
            f"from its columns, such as {split_label(schema, schema.n_features)!r:.200}. Fit with "
            "derived_features=False, and add any that you need as columns of your own."
        )
    return model
