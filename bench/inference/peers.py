"""`infer` against hidimstat, and `draw` against scikit-learn's posterior sampling and R's mice."""

import io
import subprocess
import warnings

import numpy as np
import pandas as pd
from common.cases import draw_design, draw_response
from common.timing import best_time, markdown, timed

import nanlasso

N_TABLES = 20
#: scikit-learn's runs are alike and independent, so a few stand for all.
PEER_RUNS = 3

#: A table of R's, its outcome and its predictors, all with their own gaps.
MICE_CASES = {
    "airquality": ("Temp", ["Ozone", "Solar.R", "Wind"]),
    "mice::nhanes": ("age", ["bmi", "hyp", "chl"]),
    "mice::mammalsleep": ("odi", ["sws", "ps", "mls", "gt"]),
}
MICE_DRAWS = 200
MICE = """
table <- {name}[c({columns})]
write.csv(table, row.names = FALSE)
for (method in c("pmm", "norm")) {{
    imputed <- mice::mice(table, {m}, method, maxit = 10, seed = 1, printFlag = FALSE)
    found <- mice::pool(with(imputed, lm({formula})))$pooled[-1, ]
    cat("\\f")
    write.csv(data.frame(estimate = found$estimate, se = sqrt(found$t), fmi = found$fmi))
}}
"""


def speed() -> str:
    from hidimstat import DesparsifiedLasso
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(0), []

    def add(call: str, X: np.ndarray, ours: float, peer: str, theirs: float) -> None:
        shape = "{:,} x {:,}".format(*X.shape)
        rows.append([call, shape, f"{ours:.3f}", peer, f"{theirs:.1f}", f"{theirs / ours:.0f}x"])

    for shape in (300, 1000), (1000, 200):
        X = np.ascontiguousarray(draw_design(rng, *shape, "AR(1)", 0.6))
        y = draw_response(rng, X, 10, 1.0)
        ours = best_time(lambda X=X, y=y: nanlasso.infer(X, y, n_threads=1))
        theirs, _ = timed(lambda X=X, y=y: DesparsifiedLasso(random_state=0).fit_importance(X, y))
        add("`infer`, no gaps", X, ours, "hidimstat `DesparsifiedLasso`", theirs)
    for shape in (200, 10), (500, 30), (2000, 50), (200, 100):
        X = draw_design(rng, *shape, "AR(1)", 0.6)
        X = np.where(rng.random(shape) < 0.3, np.nan, X)
        ours = best_time(lambda X=X: nanlasso.draw(X, n_draws=N_TABLES, n_threads=1))
        peers = [IterativeImputer(sample_posterior=True, random_state=k) for k in range(PEER_RUNS)]
        theirs = np.mean([timed(lambda X=X, peer=peer: peer.fit_transform(X))[0] for peer in peers])
        add("`draw`, 20 tables", X, ours, "`IterativeImputer`, 20 runs", N_TABLES * theirs)
    return markdown(["Call", "Table", "Seconds", "Peer", "Seconds", "Ratio"], rows)


def mice() -> str:
    """A linear model's pooled coefficients, with standard errors and missing information."""
    rows = []
    for name, (outcome, predictors) in MICE_CASES.items():
        script = MICE.format(
            name=name,
            columns=", ".join(map(repr, [outcome, *predictors])),
            m=MICE_DRAWS,
            formula=f"{outcome} ~ {' + '.join(predictors)}",
        )
        output = subprocess.run(
            ["Rscript", "-e", script], capture_output=True, text=True, check=True
        )
        table, *theirs = (pd.read_csv(io.StringIO(part)) for part in output.stdout.split("\f"))
        y = table[outcome].to_numpy(float)
        fits = [
            _least_squares(X, y) for X in nanlasso.draw(table[predictors], y, n_draws=MICE_DRAWS)
        ]
        ours = nanlasso.pool(*zip(*fits, strict=True), df=len(y) - len(predictors) - 1)
        for j, column in enumerate(predictors):
            cells = [
                f"{estimate[j]:.3g} ({se[j]:.2g}), {fmi[j]:.0%}"
                for estimate, se, fmi in ((e.estimate, e.se, e.fmi) for e in (ours, *theirs))
            ]
            rows.append([f"{name.split(':')[-1]}: {outcome}" * (j == 0), column, *cells])
    return markdown(["Table: outcome", "Column", "nanlasso", "mice, pmm", "mice, norm"], rows)


def _least_squares(X: pd.DataFrame, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    A = np.column_stack([np.ones(len(y)), X.to_numpy(float)])
    coef, (squares,), _, _ = np.linalg.lstsq(A, y, rcond=None)
    variances = squares / (len(y) - len(coef)) * np.linalg.inv(A.T @ A).diagonal()
    return coef[1:], np.sqrt(variances[1:])
