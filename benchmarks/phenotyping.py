"""The three UCI tasks: DDL beside scikit-learn, LightGBM and PyHealth, on the same splits.

`PYHEALTH_PYTHON` names the Python of an environment that has PyHealth. Without it, PyHealth is
left out.
"""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import ddl_explore as ddl
from benchmarks.common import SEEDS, UCI, report, timed, uci_tasks
from ddl_explore.ehr.fitting import Trial, fit, results_of
from ddl_explore.ehr.histories import Histories
from ddl_explore.ehr.measures import measured, scores_of
from ddl_explore.ehr.models.linear import history_features
from ddl_explore.ehr.splitting import Split, split_examples

Scored = tuple[np.ndarray, float]


def _logistic(inputs: Any, truth: np.ndarray, checks: Any, answers: np.ndarray) -> Any:
    fits = (
        LogisticRegression(C=each, solver="liblinear", intercept_scaling=10).fit(inputs, truth)
        for each in (0.01, 0.03, 0.1, 0.3)
    )
    return min(fits, key=lambda each: log_loss(answers, each.predict_proba(checks), labels=[0, 1]))


def _lightgbm(inputs: Any, truth: np.ndarray, checks: Any, answers: np.ndarray) -> Any:
    model = lightgbm.LGBMClassifier(
        n_estimators=2000,
        learning_rate=0.05,
        num_leaves=15,
        colsample_bytree=0.5,
        reg_lambda=10,
        verbose=-1,
        n_jobs=1,
    )
    return model.fit(
        inputs,
        truth,
        eval_X=checks,
        eval_y=answers,
        callbacks=[lightgbm.early_stopping(30, verbose=False)],
    )


def one_per_output(
    examples: ddl.Examples, split: Split, histories: Histories, learn: Any
) -> Scored:
    """On the latest visit's tokens and the log counts so far, for the 100 commonest outputs."""
    targets, parts = (
        examples.targets,
        [rows[examples.labelled[rows]] for rows in vars(split).values()],
    )
    inputs, checks, test = (
        sparse.csr_matrix(history_features(histories, rows)[:, : 2 * histories.tokens])
        for rows in parts
    )
    truth, answers = (targets.dense(rows) for rows in parts[:2])
    logits, seconds = np.tile(targets.base_logits(parts[0]), (len(split.test), 1)), 0.0
    for output in np.argsort(-truth.sum(axis=0))[:100]:
        model, spent = timed(partial(learn, inputs, truth[:, output], checks, answers[:, output]))
        logits[:, output], seconds = special.logit(model.predict_proba(test)[:, 1]), seconds + spent
    return scores_of(targets, split.test, logits), seconds


def pyhealth(
    examples: ddl.Examples, split: Split, histories: Histories, model: str, seed: int
) -> Scored:
    binary, parts = examples.targets.kind == "binary", []
    for rows in (rows[examples.labelled[rows]] for rows in vars(split).values()):
        batch = histories.batch(rows)
        visits = np.split(
            batch.token.astype(str), np.searchsorted(batch.visit, np.arange(1, batch.lengths.sum()))
        )
        labels = [
            int(each[0]) if binary else np.flatnonzero(each).tolist()
            for each in examples.targets.dense(rows)
        ]
        parts.append(
            [
                {
                    "patient_id": str(row),
                    "codes": [each.tolist() for each in visits[stop - length : stop]],
                    "label": label,
                }
                for row, length, stop, label in zip(
                    rows, batch.lengths, batch.lengths.cumsum(), labels, strict=True
                )
            ]
        )
    with tempfile.TemporaryDirectory() as folder:
        samples, out = Path(folder, "samples.json"), Path(folder, "out.npz")
        samples.write_text(
            json.dumps({"parts": parts, "mode": "binary" if binary else "multilabel", "seed": seed})
        )
        script = Path(__file__).with_name("pyhealth_peer.py")
        subprocess.run(
            [os.environ["PYHEALTH_PYTHON"], script, model, samples, out],
            check=True,
            capture_output=True,
            cwd=folder,
        )
        found = dict(np.load(out))
    chances = np.full((len(split.test), len(examples.targets.names)), 1e-12)
    chances[:, found["columns"]] = found["chances"]
    return scores_of(examples.targets, split.test, special.logit(chances)), float(found["seconds"])


def compare(examples: ddl.Examples, seed: int, *, timings: bool) -> list[dict[str, Any]]:
    split, settings = split_examples(examples, seed), ddl.TrainSettings(seed=seed)
    own = {"DDL": Trial("ddl", settings, *vars(split).values())}
    if timings:
        own["DDL, one epoch"] = Trial(
            "ddl", settings.but(epochs=1, pretrain_epochs=1), *vars(split).values()
        )
    found: dict[str, Scored] = {}
    for name, trial in own.items():
        fitted = fit(examples, trial)
        found[name] = results_of(examples, trial, fitted)["scores"], fitted.seconds
    histories = fitted.problem.histories
    found["scikit-learn logistic"] = one_per_output(examples, split, histories, _logistic)
    found["LightGBM"] = one_per_output(examples, split, histories, _lightgbm)
    # PyHealth takes minutes, and gets one split of the other tasks.
    peers = ("lstm", "retain") if timings else ("lstm",) if seed == SEEDS[0] else ()
    for model in peers if "PYHEALTH_PYTHON" in os.environ else ():
        found[f"PyHealth {model.upper()}"] = pyhealth(examples, split, histories, model, seed)
    values = {
        name: next(iter(measured(examples.targets, split.test, scores).values()))
        for name, (scores, _) in found.items()
    }
    return [
        {
            "case": name,
            "score": value,
            "DDL minus this": values["DDL"] - value,
            "seconds": found[name][1],
        }
        for name, value in values.items()
    ]


def main() -> None:
    for place, (task, examples) in enumerate(uci_tasks().items()):
        # The peers take minutes for each split of the next visit's codes.
        seeds = SEEDS[:3] if examples.targets.kind == "codes" else SEEDS
        report(task, [row for seed in seeds for row in compare(examples, seed, timings=not place)])
    design = ddl.Design(
        task="next-visit", codes=("428",), exclude_codes=("428",), features=("none",)
    )
    first = ddl.read_examples(UCI, design=design)
    report(
        "First-coded heart failure",
        [row for seed in SEEDS for row in compare(first, seed, timings=False)],
    )


if __name__ == "__main__":
    main()
