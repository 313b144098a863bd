"""Classifies the image in a request's body with ResNet-50, or a built-in input where the body is empty."""

import os
import sys

import torch

import httpd
import images
import resnet
import startup
import weights
from classifier import Classifier


def main() -> None:
    # Replicas share the machine's cores, and each would otherwise start a thread for every one.
    torch.set_num_threads(1)
    device = startup.choose_device()
    model = resnet.build()
    source = os.environ.get("weights") or weights.DEFAULT  # noqa: SIM112
    if source != weights.RANDOM:
        with startup.loading(source, "check that WEIGHTS names ResNet-50's weights, and the network for a URL"):
            weights.load(model, source)
    classifier = Classifier(model, device)
    built_in = images.built_in()
    about = {
        "device": classifier.device,
        "precision": classifier.precision,
        "weights": "random" if source == weights.RANDOM else "loaded",
    }

    def handle(request: httpd.Request) -> dict[str, object]:
        pixels = images.decode(request.body) if request.body else built_in
        try:
            label, score = classifier.classify(pixels)
        except RuntimeError as error:
            # A CUDA error stays with the process, so the cure is the restart that follows an exit.
            print(f"the model failed: {error!r}", file=sys.stderr)
            httpd.exit_now(1)
        return {"class": label, "score": round(score, 6), **about}

    # An open port means ready, so the first and slowest run comes before it.
    classifier.classify(built_in)
    print("ResNet-50 is warm: {device}, {precision}, {weights} weights".format(**about), flush=True)
    httpd.serve(handle)


if __name__ == "__main__":
    main()
