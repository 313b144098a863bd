"""Usage: reference.py QUESTIONS GGUF. Print each model's answers, from its makers' own library and with no provider.

QUESTIONS is a JSON list of {"function", "input"}, and the output is a list of {"text", "numbers"} in the same order.
Nothing here comes from the examples, so a mistake of theirs cannot hide in both.
"""

import json
import os
import socket
import subprocess
import sys
import time
import wave
from collections.abc import Callable, Iterator
from typing import TypedDict

import numpy as np
import openai
import timm
import torch
import transformers
from PIL import Image
from scipy.signal import resample_poly
from torchvision.transforms import functional as transforms

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_TOKENS = int(os.environ["CHAT_TOKENS"])


class Answer(TypedDict):
    text: str
    numbers: list[float]


def classify(paths: list[str]) -> Iterator[Answer]:
    """Gives the likeliest class of the square at each picture's centre, and its probability."""
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    for path in paths:
        with Image.open(path) as picture:
            square = transforms.center_crop(transforms.pil_to_tensor(picture.convert("RGB")), min(picture.size))
        pixels = transforms.resize(square, [224, 224], antialias=True) / 255
        batch = transforms.normalize(pixels, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])[None]
        score, label = model(batch)[0].softmax(dim=0).max(dim=0)
        yield Answer(text=str(label.item()), numbers=[score.item()])


def embed(texts: list[str]) -> Iterator[Answer]:
    """Gives the mean of the tokens' vectors at length 1, as the model's card defines its embedding."""
    extract = transformers.pipeline("feature-extraction", "sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    for text in texts:
        mean = extract(text, return_tensors=True)[0].mean(dim=0)
        yield Answer(text="", numbers=(mean / mean.norm()).tolist())


def transcribe(paths: list[str]) -> Iterator[Answer]:
    recognise = transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny", device="cpu")
    for path in paths:
        with wave.open(path) as recording:
            samples = np.frombuffer(recording.readframes(recording.getnframes()), "<i2").astype(np.float32) / 2**15
            samples = resample_poly(samples, 16_000, recording.getframerate())
        result = recognise(samples, generate_kwargs={"language": "en", "task": "transcribe", "num_beams": 1})
        yield Answer(text=result["text"].strip(), numbers=[])


def chat(prompts: list[str]) -> Iterator[Answer]:
    """Gives llama-server's reply and its tokens' probabilities. Transformers must agree, which checks the GGUF file."""
    generate = transformers.pipeline("text-generation", CHAT_MODEL, device="cpu", dtype=torch.float32)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "--model", sys.argv[2], "--port", str(port), "--threads", "1", "--ctx-size", "2048"]
    with subprocess.Popen(command, stdout=sys.stderr) as server:
        try:
            client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused", max_retries=0)
            for prompt in prompts:
                answer = ask_once_loaded(server, client, prompt)
                conversation = [{"role": "user", "content": prompt}]
                original = generate(conversation, max_new_tokens=CHAT_TOKENS, do_sample=False)
                if (text := original[0]["generated_text"][-1]["content"]) != answer["text"]:
                    sys.exit(f"the GGUF file answers {answer['text']!r}, and the model that it came from {text!r}")
                yield answer
        finally:
            server.terminate()


def ask_once_loaded(server: "subprocess.Popen[bytes]", client: openai.OpenAI, prompt: str) -> Answer:
    while server.poll() is None:
        try:
            client.models.list()
            break
        except (openai.APIConnectionError, openai.InternalServerError):
            time.sleep(0.1)  # The server is still loading the model.
    messages = [{"role": "user", "content": prompt}]
    reply = client.chat.completions.create(
        model="llama", messages=messages, max_tokens=CHAT_TOKENS, temperature=0, logprobs=True
    ).choices[0]
    return Answer(text=reply.message.content, numbers=[np.exp(token.logprob) for token in reply.logprobs.content])


MODELS: dict[str, Callable[[list[str]], Iterator[Answer]]] = {
    "resnet50": classify,
    "embeddings": embed,
    "whisper": transcribe,
    "llama-cpp": chat,
}


def main() -> None:
    torch.set_grad_enabled(False)
    questions = json.loads(sys.argv[1])
    answers = {}
    for function, model in MODELS.items():
        inputs = [question["input"] for question in questions if question["function"] == function]
        answers[function] = list(model(inputs))
    print(json.dumps([answers[question["function"]].pop(0) for question in questions]))


if __name__ == "__main__":
    main()
