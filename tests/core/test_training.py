import pytest
import torch

from ddl_explore.core.device import pick_device
from ddl_explore.core.errors import DDLError, InputError
from ddl_explore.core.progress import SILENT
from ddl_explore.core.training import seeded, train


def fit(model, loss, **options):
    return train(
        model,
        lambda: {"training": loss()},
        epochs=20,
        steps=2,
        learning_rate=0.1,
        progress=SILENT,
        **options,
    )


def test_training_stops_early_and_keeps_the_best_epoch():
    model, biases, losses = torch.nn.Linear(1, 1), [], iter([3, 1, 2, 2, 0])

    def validate():
        biases.append(model.bias.item())
        return next(losses)

    assert len(fit(model, model.bias.sum, validate=validate, patience=2)) == 4
    assert model.bias.item() == biases[1] != biases[3]


def test_a_loss_that_is_not_a_number_is_explained():
    model = torch.nn.Linear(1, 1)
    with pytest.raises(DDLError, match="Lower the learning rate"):
        fit(model, lambda: model.bias.sum() * torch.nan)


def test_seeding_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    with seeded(1):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("cuda", "auto"), [(True, "cuda"), (False, "cpu")])
def test_auto_takes_cuda_else_the_cpu_and_mps_only_by_choice(monkeypatch, cuda, auto):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a card")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (pick_device("auto").type, pick_device("mps").type) == (auto, "mps")


def test_an_absent_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="'cuda' was not found"):
        pick_device("cuda")
