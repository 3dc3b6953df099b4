"""The logistic regression that DDL is compared with."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from ddl_explore.core.progress import Progress
from ddl_explore.ehr.examples import Histories

_INVERSE_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def history_features(histories: Histories, rows: np.ndarray) -> sparse.csr_array:
    """The latest visit's codes, then the log count of each code so far."""
    parts = []
    for chunk in histories.in_chunks(rows):
        batch = histories.batch(chunk)
        is_latest = batch.visit == (batch.lengths.cumsum() - 1)[batch.example]
        counts = batch.counts(histories.codes).log1p()
        parts.append(sparse.hstack([batch.counts(histories.codes, is_latest), counts]))
    return sparse.vstack(parts, format="csr", dtype=np.float64)


def fit_logistic(
    histories: Histories,
    labels: np.ndarray,
    training: np.ndarray,
    validation: np.ndarray,
    progress: Progress,
) -> LogisticRegression:
    """Fit with an L2 penalty whose strength is chosen on validation."""
    inputs, held_out = (history_features(histories, rows) for rows in (training, validation))
    # The vectors are short, so threads cost more than they save.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        fits = [
            LogisticRegression(C=strength, max_iter=300).fit(inputs, labels[training])
            for strength in progress.over(_INVERSE_PENALTIES)
        ]
    return min(fits, key=lambda fit: log_loss(labels[validation], fit.predict_proba(held_out)))
