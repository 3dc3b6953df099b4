"""Whether the prototypes replicate, recover what was planted, and admit to finding nothing."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

import ddl_explore as ddl
from benchmarks.common import DATA, SEEDS, report, uci_tasks
from ddl_explore.ehr.fitting import Trial, fit, results_of
from ddl_explore.ehr.models.base import PrototypeModel
from ddl_explore.ehr.models.dictionaries import NMF
from ddl_explore.ehr.prototypes import leading_prototype, match_profiles
from ddl_explore.ehr.splitting import halves, split_examples
from ddl_explore.ehr.synthetic import PHENOTYPES, visit_order_cohort
from ddl_explore.ehr.targets import Targets

ALONE = ddl.TrainSettings(baselines=("none",), check_stability=False)


def stability(
    examples: ddl.Examples, case: str, settings: ddl.TrainSettings, seed: int
) -> dict[str, Any]:
    """Two fits that share no patient and no seed. The second is scored on the first's patients."""
    first, second = halves(examples, np.arange(len(examples)), seed)
    profiles = []
    for rows, own_seed in ((first, seed), (second, seed + 10)):
        split = split_examples(examples, own_seed, rows, test=False)
        trial = Trial(
            settings.model,
            settings.but(seed=own_seed),
            split.training,
            split.validation,
            profiles=True,
        )
        fitted = fit(examples, trial)
        profiles.append(results_of(examples, trial, fitted)["profiles"])
    model, histories, unseen = (
        fitted.predictor,
        fitted.problem.histories,
        examples.latest(first)[::4],
    )
    assert isinstance(model, PrototypeModel)
    mixtures, rates = model.mixtures(histories, unseen), histories.rates(unseen).toarray()
    decoded = (
        mixtures @ model.factors.numpy() if isinstance(model, NMF) else model.decoded(mixtures)
    ).clip(1e-4, 1 - 1e-4)
    return {
        "case": case,
        "stability": match_profiles(*profiles)[1].mean(),
        "closest pair": np.tril(cosine_similarity(profiles[1]), -1).max(),
        "smallest share": np.bincount(
            leading_prototype(mixtures) + 1, minlength=settings.atoms + 1
        )[1:].min()
        / len(unseen),
        "median active": np.median(np.count_nonzero(mixtures, axis=1)),
        "squared error": ((decoded - rates) ** 2).sum(axis=1).mean(),
        "cross-entropy": -(rates * np.log(decoded) + (1 - rates) * np.log1p(-decoded))
        .sum(axis=1)
        .mean(),
    }


def planted(seed: int) -> dict[str, Any]:
    study = ddl.train(ddl.read_examples(*ddl.synthetic_visits(seed=seed)), ALONE.but(seed=seed))
    tops = (
        study.prototypes.sort_values("lift", ascending=False)
        .groupby("prototype")
        .head(8)
        .groupby("prototype")["code"]
        .agg(set)
    )
    shares = [
        max(len(top & set(codes.split())) for top in tops) / 8 for _, codes in PHENOTYPES.values()
    ]
    return {"case": "Planted codes among the top by lift", "value": np.mean(shares)}


def tested(case: str, examples: ddl.Examples, seed: int) -> dict[str, Any]:
    found = ddl.train(examples, ALONE.but(seed=seed, baselines=("logistic",))).evaluation
    assert found
    return {
        "case": case,
        "value": found.score().value,
        "logistic": found.score("logistic").value,
        "interval covers logistic": float(
            found.score().low <= found.score("logistic").value <= found.score().high
        ),
        "says nothing was learned": float("nothing was learned" in found.verdict()),
    }


def main() -> None:
    examples = next(iter(uci_tasks().values()))
    models = {
        "DDL": ALONE,
        "DDL without anchors": ALONE.but(eta_a=0),
        "NMF": ALONE.but(model="nmf"),
    }
    report(
        "Ten prototypes on two halves",
        [
            stability(examples, case, settings, seed)
            for case, settings in models.items()
            for seed in SEEDS
        ],
    )
    # One near tie decides between about 0.9 and 0.99, so five splits say little about the mean.
    report(
        "Fifteen more splits", [stability(examples, "DDL", ALONE, seed) for seed in range(6, 21)]
    )
    claims = ddl.read_examples(
        DATA / "ehr" / "desynpuf",
        design=ddl.Design(task="next-visit", codes=("428*",), grouping="three-digit"),
    )
    rows = []
    for seed in SEEDS:
        label = examples.targets.dense()[:, 0]
        label[examples.labelled] = np.random.default_rng(seed).permutation(label[examples.labelled])
        rows += [
            planted(seed),
            tested(
                "Order of visits, AUROC", ddl.read_examples(*visit_order_cohort(seed=seed)), seed
            ),
            tested(
                "Shuffled labels, AUROC", replace(examples, targets=Targets.binary(label)), seed
            ),
            tested("DE-SynPUF, AUROC", claims, seed),
        ]
    report("Controls", rows)


if __name__ == "__main__":
    main()
