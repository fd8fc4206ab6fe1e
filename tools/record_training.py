"""Record PyTorch's weights after a few steps of training, for tests/training/test_recorded.py.

    python tools/record_training.py      # needs torch; writes tests/data/training

Each case is NAME.onnx, an export of the untrained model, and NAME.npz with the batches, the losses
and the final weights.
"""

import copy
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import irc

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "data" / "training"
STEPS, RATE, RANK, ALPHA = 6, 0.02, 2, 6

Batch = tuple[Tensor, Tensor]


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.norm = nn.Embedding(11, 8), nn.LayerNorm(8)
        self.query, self.value, self.head = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 11)
        nn.init.normal_(self.norm.bias, std=0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        attention = (self.query(x) @ x.transpose(1, 2) / 3).softmax(-1)
        return self.head(self.norm(x + attention @ self.value(x)))


class WithAdapter(nn.Module):
    def __init__(self, base: nn.Linear, a: Any) -> None:
        super().__init__()
        self.base, self.a = base, nn.Parameter(torch.tensor(a))
        self.b = nn.Parameter(torch.zeros(RANK, base.out_features))

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + ALPHA / RANK * (x @ self.a @ self.b)


def text_batches() -> list[Batch]:
    batches = []
    for k in range(STEPS):
        tokens = torch.randint(11, (2 + k % 2, 5))
        batches.append((tokens, tokens.masked_fill(torch.rand(tokens.shape) < 0.25, -100)))
    return batches


def next_token_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


def export(name: str, model: nn.Module, example: Tensor) -> Path:
    path = FOLDER / f"{name}.onnx"
    torch.onnx.export(
        copy.deepcopy(model).eval(),
        (example,),
        path,
        input_names=["x"],
        dynamic_axes={"x": {0: "batch"}},
        do_constant_folding=False,
        dynamo=False,
    )
    return path


def record(
    name: str,
    model: nn.Module,
    batches: list[Batch],
    loss_of: Callable[[Tensor, Tensor], Tensor],
    optimizer: torch.optim.Optimizer,
    final: Callable[[], Iterable[tuple[str, Tensor]]],
    clip: float | None = None,
    accumulate: int = 1,
) -> None:
    arrays: dict[str, Any] = {"losses": []}
    for k, (x, labels) in enumerate(batches):
        arrays |= {f"x:{k}": x.numpy(), f"labels:{k}": labels.numpy()}
        loss = loss_of(model(x), labels)
        arrays["losses"].append(loss.item())
        (loss / accumulate).backward()
        if (k + 1) % accumulate == 0:
            if clip:
                assert nn.utils.clip_grad_norm_(model.parameters(), clip) > clip
            optimizer.step()
            optimizer.zero_grad()
    floats = {key: x for key, x in final() if x.is_floating_point()}
    arrays |= {f"final:{key}": x.detach().numpy() for key, x in floats.items()}
    np.savez_compressed(FOLDER / f"{name}.npz", **arrays)


def lora() -> None:
    model, batches = LanguageModel().requires_grad_(False), text_batches()
    path = export("lora", model, batches[0][0])
    # The first values of A are a free choice, so both sides take irc's.
    first = irc.grad_model(path, lora=["query*", "value*"], lora_rank=RANK).weights
    layers = {
        k: WithAdapter(getattr(model, k), first[f"{k}.weight.lora_a"]) for k in ("query", "value")
    }
    for key, layer in layers.items():
        setattr(model, key, layer)

    def final() -> Iterable[tuple[str, Tensor]]:
        for key, layer in layers.items():
            yield from {f"{key}.weight.lora_a": layer.a, f"{key}.weight.lora_b": layer.b}.items()

    optimizer = torch.optim.AdamW([x for _, x in final()], RATE)
    record("lora", model, batches, next_token_loss, optimizer, final)


def clipping() -> None:
    model, batches = LanguageModel(), text_batches()
    export("clipping", model, batches[0][0])
    groups = [
        {"params": [x for k, x in model.named_parameters() if k.endswith("bias") == is_bias]}
        | {"weight_decay": 0 if is_bias else 0.1}
        for is_bias in (False, True)
    ]
    optimizer = torch.optim.SGD(groups, RATE, momentum=0.9)
    record("clipping", model, batches, next_token_loss, optimizer, model.named_parameters, clip=0.5)


def accumulation() -> None:
    model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2))
    batches = [(torch.randn(3, 4), torch.randn(3, 2)) for _ in range(STEPS)]
    export("accumulation", model, batches[0][0])
    optimizer, final = torch.optim.AdamW(model.parameters(), RATE), model.named_parameters
    record("accumulation", model, batches, functional.mse_loss, optimizer, final, 0.1, 2)


def train_mode() -> None:
    """The BatchNorm follows no convolution, into which the exporter would fold it."""
    layers = [nn.Conv2d(2, 3, 3), nn.Tanh(), nn.BatchNorm2d(3, momentum=0.2), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(12, 4))
    batches = [(torch.randn(3, 2, 4, 4), torch.randint(4, (3,))) for _ in range(STEPS)]
    export("train_mode", model, batches[0][0])
    optimizer = torch.optim.Adam(model.parameters(), RATE)
    loss = functional.cross_entropy
    record("train_mode", model, batches, loss, optimizer, lambda: model.state_dict().items())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    for case in (lora, clipping, accumulation, train_mode):
        torch.manual_seed(0)
        case()
