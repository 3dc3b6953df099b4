"""Each model, by its name."""

from ddl_explore.core.training import load_weights, seeded
from ddl_explore.ehr.models.base import Predictor, Shape
from ddl_explore.ehr.models.boosting import Boosting
from ddl_explore.ehr.models.daps import DAPS
from ddl_explore.ehr.models.ddl import DDL, DDLWithoutDecoder
from ddl_explore.ehr.models.dictionaries import NMF, DictLearn
from ddl_explore.ehr.models.linear import Logistic
from ddl_explore.ehr.models.recurrent import RETAIN, RNN
from ddl_explore.ehr.results import Model
from ddl_explore.ehr.vocabulary import code_count

MODELS: dict[str, type[Predictor]] = {
    "ddl": DDL,
    "ddl-no-decoder": DDLWithoutDecoder,
    "ddl-labelled-only": DDL,
    "lstm": RNN,
    "retain": RETAIN,
    "daps": DAPS,
    "dictlearn": DictLearn,
    "nmf": NMF,
    "logistic": Logistic,
    "boosting": Boosting,
}


def restore(model: Model) -> Predictor:
    """A saved model, on the CPU and ready for use."""
    shape = Shape(
        len(model.vocabulary), code_count(model.vocabulary), len(model.outputs), model.kind
    )
    with seeded(0):
        predictor = MODELS[model.settings.model](shape, model.settings)
    load_weights(predictor, model.weights)
    return predictor
