"""Save a picture of the pixels that matter most to an image classifier's answer.

    python examples/saliency.py MODEL.onnx PICTURE SALIENCY.png

The model takes one float32 image (1, 3, height, width) with values in [0, 1], and gives one score
for each class. This example needs Pillow.
"""

import sys

import numpy as np
from PIL import Image

import irc


def main(model_path: str, picture_path: str, output_path: str) -> None:
    model = irc.load(model_path)
    ((name, spec),) = model.inputs.items()
    picture = Image.open(picture_path).convert("RGB")
    if all(isinstance(size, int) for size in spec.shape[2:]):
        picture = picture.resize((spec.shape[3], spec.shape[2]))
    image = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255

    scores = model(image)
    winner = np.float32(np.arange(scores.shape[1]) == scores.argmax())[None]
    _, gradient = irc.grad_model(model, wrt=name)(image, winner)  # of the winner's score alone

    saliency = np.abs(gradient[0]).max(axis=0)
    Image.fromarray(np.uint8(255 * saliency / max(saliency.max(), 1e-30))).save(output_path)
    print(f"wrote {output_path}, for the class {scores.argmax()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
