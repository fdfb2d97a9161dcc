"""The jobs as a user of each peer would write them: python peers.py NAME DATA [MODEL].

The last line that each prints is its answer: the slope of x1, the L1 norm of a lasso, or the last scored row.
"""

import json
import sys


def table(path):
    import pandas as pd

    frame = pd.read_csv(path)
    return frame.drop(columns="y"), frame["y"]


def statsmodels(path):
    import statsmodels.api as sm

    x, y = table(path)
    fit = sm.OLS(y, sm.add_constant(x)).fit()
    print(fit.summary())
    print(fit.params["x1"])


def polars(path):
    import numpy as np
    import polars as pl

    frame = pl.read_csv(path)
    x, y = frame.drop("y").with_columns(one=pl.lit(1.0)).to_numpy(), frame["y"].to_numpy()
    print(np.linalg.solve(x.T @ x, x.T @ y)[1])


def sgd(path):
    from sklearn.linear_model import SGDRegressor
    from sklearn.preprocessing import StandardScaler

    x, y = table(path)
    scaler = StandardScaler()
    print(SGDRegressor(penalty=None, random_state=0).fit(scaler.fit_transform(x), y).coef_[1] / scaler.scale_[1])


def lasso_cv(path):
    from sklearn.linear_model import LassoCV
    from sklearn.preprocessing import StandardScaler

    x, y = table(path)
    scaler = StandardScaler()
    slopes = LassoCV(cv=10).fit(scaler.fit_transform(x), y).coef_
    print(abs(slopes / scaler.scale_).sum())


def glum(path):
    from glum import GeneralizedLinearRegressor

    print(GeneralizedLinearRegressor(family="binomial", alpha=0).fit(*table(path)).coef_[1])


def polars_predict(path, model):
    import polars as pl

    with open(model) as stream:
        terms = {name: row["estimate"] for name, row in json.load(stream)["record"]["coefficients"].items()}
    constant = terms.pop("Intercept")
    prediction = constant + pl.sum_horizontal(pl.col(name) * slope for name, slope in terms.items())
    pl.read_csv(path).with_columns(prediction=prediction).write_csv(sys.stdout.buffer)


if __name__ == "__main__":
    peers = (statsmodels, polars, sgd, lasso_cv, glum, polars_predict)
    {peer.__name__: peer for peer in peers}[sys.argv[1]](*sys.argv[2:])
