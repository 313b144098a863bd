"""Usage: openai_callers.py BASE_URL QUESTIONS. Call each model with OpenAI's client until standard input closes.

QUESTIONS is a JSON list of {"function", "input"}. Each call prints one line of JSON: the index of its question, and
either its answer or its error.
"""

import itertools
import json
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import openai

CHAT_TOKENS = int(os.environ["CHAT_TOKENS"])

Answer = dict[str, object]


def embed(client: openai.OpenAI, text: str) -> Answer:
    return {"numbers": client.embeddings.create(model="embeddings", input=text).data[0].embedding}


def transcribe(client: openai.OpenAI, path: str) -> Answer:
    return {"text": client.audio.transcriptions.create(model="whisper", file=Path(path), language="en").text}


def chat(client: openai.OpenAI, prompt: str) -> Answer:
    messages = [{"role": "user", "content": prompt}]
    stream = client.chat.completions.create(
        model="llama", messages=messages, max_tokens=CHAT_TOKENS, temperature=0, logprobs=True, stream=True
    )
    choices = [choice for chunk in stream for choice in chunk.choices]
    tokens = [token for choice in choices if choice.logprobs for token in choice.logprobs.content]
    text = "".join(choice.delta.content or "" for choice in choices)
    return {"text": text, "numbers": [math.exp(token.logprob) for token in tokens]}


CALLS: dict[str, Callable[[openai.OpenAI, str], Answer]] = {
    "embeddings": embed,
    "whisper": transcribe,
    "llama-cpp": chat,
}


def main() -> None:
    # A retry would hide a lost call.
    client = openai.OpenAI(base_url=sys.argv[1], api_key="unused", max_retries=0)
    questions = json.loads(sys.argv[2])
    stopped, printing = threading.Event(), threading.Lock()

    def keep_calling(function: str) -> None:
        indices = [index for index, question in enumerate(questions) if question["function"] == function]
        for index in itertools.takewhile(lambda _: not stopped.is_set(), itertools.cycle(indices)):
            try:
                outcome: Answer = {"answer": CALLS[function](client, questions[index]["input"])}
            except Exception as error:  # The test reports it as a lost call.
                outcome = {"error": repr(error)}
            with printing:
                print(json.dumps({"question": index, **outcome}), flush=True)
            if "error" in outcome:
                return

    callers = [threading.Thread(target=keep_calling, args=(function,)) for function in CALLS]
    for caller in callers:
        caller.start()
    sys.stdin.read()
    stopped.set()
    for caller in callers:
        caller.join()


if __name__ == "__main__":
    main()
