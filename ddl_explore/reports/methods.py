"""A study's methods in prose, written from its settings, and the TRIPOD+AI items."""

from ddl_explore.core.errors import listed
from ddl_explore.ehr.results import Study, in_sentence
from ddl_explore.ehr.settings import READS, TITLES
from ddl_explore.ehr.vocabulary import code_count
from ddl_explore.reports.provenance import versions

_GROUPINGS = {
    "none": "",
    "three-digit": " Diagnoses were grouped to their three-character categories.",
    "ccs": (
        " Diagnoses were grouped by AHRQ's Clinical Classifications Software, ICD-10 through "
        "CMS's General Equivalence Mappings."
    ),
}
# Item numbers of the TRIPOD+AI statement (Collins and others, BMJ 2024;385:e078378).
_COVERED = {
    "6b Eligibility criteria": "Cohort",
    "7 Data preparation": "Methods",
    "8a Outcome": "Methods",
    "9a, 9b Predictors": "Methods",
    "11 Missing data": "Methods",
    "12a to 12c Analysis and model building": "Methods",
    "12e, 12f Performance measures and recalibration": "Methods",
    "13 Class imbalance": "Methods",
    "20a, 20b Participants": "Cohort",
    "21 Numbers of participants and events": "Results",
    "23a Performance, with intervals and by subgroup": "Results",
}
_LEFT = (
    "1, 2 Title and abstract",
    "3, 4 Background and objectives",
    "5a, 5b Source of the data, and its dates",
    "6a, 6c Setting, and treatments received",
    "8b, 8c, 9c Who assessed the outcome and predictors, and their blinding",
    "10 Why this sample size",
    "12d, 23b Differences between sites",
    "12g, 24 Evaluation or updating on other data",
    "14 Fairness, beyond the results by age and sex",
    "15 Any risk threshold that you propose",
    "16, 20c Differences between training and evaluation data",
    "17 Ethical approval",
    "18 Funding, conflicts, protocol, registration, and sharing of data and code",
    "19 Patient and public involvement",
    "22 Where the saved model can be had",
    "25 to 27 Interpretation, limitations, and use in care",
)


def tripod_items(study: Study) -> tuple[list[str], list[str]]:
    """The items that the report covers, and those that the author must add."""
    if study.evaluation is None:
        return [], ["No prediction model was tested, so TRIPOD+AI does not apply."]
    return [f"{item}: see {section}" for item, section in _COVERED.items()], list(_LEFT)


def methods(study: Study) -> list[str]:
    software = versions()
    made_with = (
        f"DDL Explore {software['ddl-explore']} (Python {software['python']}, PyTorch "
        f"{software['torch']}, scikit-learn {software['scikit-learn']})"
    )
    closing = (
        f"The analysis ran in {made_with} on the {study.device.upper()}, with seed "
        f"{study.model.settings.seed}."
    )
    return [
        words
        for words in (_data(study), _model(study), _prototypes(study), _testing(study), closing)
        if words
    ]


def _data(study: Study) -> str:
    model = study.model
    words = (
        f"The inputs were each patient's {' and '.join(model.mapping.include)} from the latest "
        f"{model.settings.max_visits} visits, as far as they were known strictly before the "
        "prediction "
        f"time: {code_count(model.vocabulary):,} different "
        f"codes.{_GROUPINGS[model.inputs.grouping]}"
    )
    if model.code_map:
        words += f" A map of {len(model.code_map):,} entries grouped the codes."
    if features := model.inputs.features:
        words += (
            f" The model also read {listed(features, 60)}. Numbers were cut into bins at "
            "quantiles of the training patients."
        )
    words += " Missing values were not imputed: they gave no input."
    if model.kind != "none":
        words += (
            f" The outcome was: {model.outcome}. An unknown outcome was left unlabelled, and "
            "never counted as negative."
        )
    return words


def _model(study: Study) -> str:
    settings = study.model.settings
    words = f"The model was {in_sentence(settings.model)}."
    if settings.model.startswith("ddl"):
        words = (
            "The model was Deep Dictionary Learning (DDL; Fu, Hoang, Xiao and Sun, IJCAI 2019)"
            f"{', without its decoder' * (settings.model != 'ddl')}. An LSTM embeds each history, "
            f"and a non-negative lasso writes the embedding as a mixture of {settings.atoms} "
            "prototypes."
        )
        if settings.eta_a and settings.model == "ddl":
            words += (
                " Unlike in the original, the prototypes were anchored to a non-negative matrix "
                "factorisation of the training patients' codes."
            )
        if settings.direct_path and study.model.kind != "none":
            share = float(study.model.weights["blend"][0])
            has_trees = bool(study.model.weights["trees.values"].any())
            words += (
                f" Unlike in the original, the log odds were {share:.0%} those of the network (the "
                f"prototypes and the LSTM's state) and {1 - share:.0%} those of a penalised "
                "logistic regression on single codes"
                f"{', refined by gradient-boosted trees' * has_trees}."
            )
    fields = type(settings).model_fields
    shown = [
        f"{fields[name].title}: {'automatic' if value is None else value}"
        for name, value in settings
        if name in READS[settings.model] - {"device"}
    ]
    return words + (f" Its settings were as follows. {'; '.join(shown)}." if shown else "")


def _prototypes(study: Study) -> str:
    if study.groups.empty:
        return ""
    words = (
        "Each patient was assigned to the prototype with the largest weight. Each prototype was "
        "decoded alone, and averaged over its weights in those patients."
    )
    if study.groups["stability"].notna().any():
        words += (
            " For stability, the model was trained again on two halves of the training patients. "
            "Prototypes were matched one to one by the cosine of their decoded probabilities minus "
            "the cohort's rates, and the lowest of the three cosines is reported."
        )
    if len(study.outcomes):
        words += (
            " Outcome rates count one random example per patient, with exact binomial intervals."
        )
    return words


def _testing(study: Study) -> str:
    if (tested := study.evaluation) is None:
        return ""
    rivals = ", ".join(TITLES[name] for name in tested.differences) or "none"
    split = (
        "7:1 into training and validation"
        if study.cross_validated
        else "7:1:2 into training, validation and test"
    )
    words = (
        f"Patients were split {split}, stratified by outcome. Classes were not rebalanced. The "
        "vocabulary and bins came from training patients. Stopping, penalties"
        f"{' and recalibration (Platt scaling)' * (study.model.kind != 'codes')} were chosen on "
        "validation patients; with under 30 events there, a regression's penalty was "
        "cross-validated "
        f"on both parts. {tested.method} The comparisons were: {rivals}. Intervals are 95% "
        "percentile intervals from 1,000 paired resamples of patients. They leave out the "
        "variation "
        "between training runs."
    )
    if prevalence := study.model.settings.prevalence:
        words += (
            f" Risks were shifted, and test examples weighted, to a prevalence of {prevalence:.1%}."
        )
    return words
