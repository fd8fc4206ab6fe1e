"""Tune a downloaded sentence encoder with LoRA and a contrastive loss, with no framework.

    pip install huggingface-hub 'tokenizers>=1'
    python examples/tune_embeddings.py tuned.onnx

The model learns which question leads to which page of a made-up manual.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import irc
from irc import functional as F

REPOSITORY, STEPS, TEMPERATURE = "Xenova/all-MiniLM-L6-v2", 8, 0.05
PAIRS = [
    ("The light blinks red twice.", "Refill the water tank."),
    ("The light blinks red three times.", "Empty the drip tray."),
    ("The light stays orange.", "Run the descaling program."),
    ("My coffee tastes sour.", "Choose a finer grind."),
    ("My coffee tastes bitter.", "Shorten the brewing time."),
    ("It rattles, and nothing comes out.", "Put beans into the hopper."),
]


def embed(model, ids, mask):
    """The mean of the tokens' vectors, with length 1."""
    tokens = model(input_ids=ids, attention_mask=mask, token_type_ids=ids * 0)
    total = (tokens * mask[:, :, None]).sum(1)
    return total / (total * total).sum(1, keepdims=True) ** 0.5


def contrastive(model, questions, question_mask, answers, answer_mask):
    """Each question should be nearer to its own answer than to the others in the batch."""
    left, right = embed(model, questions, question_mask), embed(model, answers, answer_mask)
    scores = left @ right.T / TEMPERATURE
    own = (left * right).sum(1) / TEMPERATURE
    return (F.log(F.exp(scores).sum(1)) - own).mean()


def tokenized() -> dict[str, np.ndarray]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    batch = {}
    for name, texts in zip(("question", "answer"), zip(*PAIRS, strict=True), strict=True):
        encoded = tokenizer.encode_batch(texts, padding=Padding())
        batch[f"{name}s"] = np.int64([e.ids for e in encoded])
        batch[f"{name}_mask"] = np.int64([e.attention_mask for e in encoded])
    return batch


def loss_of_file(path: str | Path, batch: dict[str, np.ndarray]) -> float:
    """The loss with the file itself on onnxruntime, as an application would run it."""
    session = onnxruntime.InferenceSession(path)
    return float(contrastive(lambda **feed: session.run(None, feed)[0], **batch))


def main(output: Path, file: str = "onnx/model.onnx", **options: object) -> tuple[float, float]:
    source, batch = hf_hub_download(REPOSITORY, file), tokenized()
    # Questions and answers come in pairs, and each side has a length of its own.
    inputs = {name: irc.Spec("int64", ["pairs", f"{name[0]}_length"]) for name in batch}
    trainer = irc.Trainer(
        source,
        learning_rate=2e-3,
        loss=contrastive,
        inputs=inputs,
        lora=["*query*", "*value*"],
        **options,
    )
    for count in range(STEPS):
        print(f"step {count}: loss {trainer.step(**batch):.4f}")
    trainer.save(output)
    before, after = loss_of_file(source, batch), loss_of_file(output, batch)
    print(f"the loss was {before:.4f}, and with {output} it is {after:.4f}")
    return before, after


if __name__ == "__main__":
    main(Path(sys.argv[1]))
