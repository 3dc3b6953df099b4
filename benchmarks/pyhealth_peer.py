"""PyHealth's LSTM or RETAIN on one split. It runs in PyHealth's own environment.

Usage: python pyhealth_peer.py MODEL SAMPLES.json OUT.npz
"""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from pyhealth.datasets import create_sample_dataset, get_dataloader
from pyhealth.models import RETAIN, RNN
from pyhealth.trainer import Trainer
from pyhealth.utils import set_seed


def main(name: str, samples: str, out: str) -> None:
    given = json.loads(Path(samples).read_text(encoding="utf-8"))
    set_seed(given["seed"])
    mode, rows = given["mode"], [row for part in given["parts"] for row in part]
    dataset = create_sample_dataset(rows, {"codes": "nested_sequence"}, {"label": mode})
    bounds = np.cumsum([0, *map(len, given["parts"])])
    training, validation, test = (
        get_dataloader(dataset.subset(list(range(first, stop))), batch_size=256, shuffle=not first)
        for first, stop in pairwise(bounds)
    )
    model = RETAIN(dataset=dataset) if name == "retain" else RNN(dataset=dataset, rnn_type="LSTM")
    trainer = Trainer(
        model=model,
        metrics=["roc_auc" if mode == "binary" else "hamming_loss"],
        enable_logging=False,
    )
    start = time.perf_counter()
    trainer.train(training, validation, epochs=5, monitor="loss", monitor_criterion="min")
    seconds = time.perf_counter() - start
    columns = (
        list(getattr(dataset.output_processors["label"], "label_vocab", {}))
        if mode != "binary"
        else [0]
    )
    np.savez(out, chances=trainer.inference(test)[1], columns=columns, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
