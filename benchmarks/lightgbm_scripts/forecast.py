"""The LightGBM original of a script in docs/examples.md. It is given `sales`."""

# ruff: noqa: F821
import lightgbm
import numpy as np
import pandas as pd

by_shop = sales.groupby("shop", observed=True)["units"]
X = sales[["shop", "price", "promotion"]].assign(
    weekday=sales["day"].dt.day_of_week,
    day_of_year=sales["day"].dt.day_of_year,
    **{f"lag_{days}": by_shop.shift(days) for days in (7, 14, 21, 28)},
    recent=by_shop.transform(lambda units: units.shift(7).rolling(28).mean()),
)
y, age = sales["units"], (sales["day"].max() - sales["day"]).dt.days
train, valid, test = age >= 56, age.between(28, 55), age < 28

forecast = pd.DataFrame(index=X.index[test])
for quantile in 0.1, 0.5, 0.9:
    model = lightgbm.LGBMRegressor(
        objective="quantile", alpha=quantile, n_estimators=500, early_stopping_round=20, verbose=-1
    )
    model.fit(X[train], y[train], eval_X=X[valid], eval_y=y[valid])
    forecast[quantile] = model.predict(X[test])
prediction = np.sort(forecast, axis=1)
