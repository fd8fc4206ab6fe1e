"""The trainer follows PyTorch over six batches. tools/record_training.py made the records."""

import numpy as np
import pytest

import irc
from tests import paths
from tests.training.models import assert_same_weights

CASES = {
    "lora": {"loss": "causal-lm", "lora": ["query*", "value*"], "lora_rank": 2, "lora_alpha": 6},
    "clipping": {
        "loss": "causal-lm",
        "optimizer": "sgd",
        "momentum": 0.9,
        "weight_decay": 0.1,
        "no_decay": "*bias",
        "clip_norm": 0.5,
    },
    "accumulation": {"loss": "mse", "accumulate": 2, "clip_norm": 0.1},
    "train_mode": {"loss": "cross-entropy", "optimizer": "adam", "train_mode": True},
}


@pytest.mark.parametrize("name", CASES)
def test_losses_and_weights_are_pytorchs(name):
    path = paths.DATA / "training" / f"{name}.onnx"
    recorded = np.load(path.with_suffix(".npz"))
    trainer = irc.Trainer(path, learning_rate=0.02, threads=1, **CASES[name])
    losses = [trainer.step(x=recorded[f"x:{k}"], labels=recorded[f"labels:{k}"]) for k in range(6)]
    np.testing.assert_allclose(losses, recorded["losses"], rtol=1e-5)
    final = {key[6:]: recorded[key] for key in recorded if key.startswith("final:")}
    assert_same_weights(trainer.weights, final, 1e-5)
