"""The tables on which the scripts of docs/examples.md are timed."""

import numpy as np
import pandas as pd
from numpy.random import default_rng

from benchmarks.synthetic import draw_signal, draw_zipf

VISITS_PER_CUSTOMER = 5
DAYS = 500


def visits(rows: int) -> dict[str, pd.DataFrame]:
    """Half of the numbers describe the customer, so that random folds would leak."""
    rng = default_rng(0)
    customer = np.arange(2 * rows) // VISITS_PER_CUSTOMER
    traits = rng.standard_normal((16, customer[-1] + 1))[:, customer]
    numbers = np.vstack([traits[1:], rng.standard_normal((15, 2 * rows))])
    channel, town = rng.integers(6, size=2 * rows), draw_zipf(rng, 200, 2 * rows)
    score = 1.5 * draw_signal(rng, numbers) + 0.7 * traits[0]
    score += rng.normal(0, 0.5, 6)[channel] + rng.normal(0, 0.5, 200)[town]
    numbers[rng.random(numbers.shape) < 0.03] = np.nan
    table = pd.DataFrame(numbers.T).add_prefix("x")
    table = table.assign(channel=pd.Categorical(channel), town=pd.Categorical(town))
    table = table.assign(customer=customer, bought=score + rng.logistic(size=2 * rows) > 1)
    return {"visits": table[:rows], "new_visits": table[rows:]}


def payments(rows: int) -> dict[str, pd.DataFrame]:
    rng = default_rng(0)
    numbers = rng.standard_normal((30, 2 * rows))
    score = 2 * draw_signal(rng, numbers) + rng.logistic(size=2 * rows)
    numbers[::3] = np.exp(numbers[::3])
    table = pd.DataFrame(numbers.T).add_prefix("x")
    table["fraud"] = (score > np.quantile(score, 0.98)).astype(int)
    return {"payments": table[:rows], "new_payments": table[rows:]}


def sales(rows: int) -> dict[str, pd.DataFrame]:
    rng = default_rng(0)
    n_shops = rows // DAYS
    shop, day = np.divmod(np.arange(n_shops * DAYS), DAYS)
    price, promotion = rng.lognormal(0, 0.2, len(day)), rng.random(len(day)) < 0.1
    level = rng.normal(3, 0.7, (n_shops, 1)) + rng.normal(0, 0.02, (n_shops, DAYS)).cumsum(axis=1)
    season = rng.normal(0, 0.2, 7)[day % 7] + 0.3 * np.sin(2 * np.pi * day / 365)
    mean = np.exp(level.ravel() + season + 0.4 * promotion) / price**1.5
    columns = {
        "shop": pd.Categorical(shop),
        "day": pd.Timestamp("2024") + pd.to_timedelta(day, "D"),
        "price": price,
        "promotion": promotion,
        "units": rng.poisson(rng.gamma(20, mean / 20)),
    }
    return {"sales": pd.DataFrame(columns)}
