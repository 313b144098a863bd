"""Usage: chat.py openai|anthropic URL KEY. Stream one chat with a vendor's own client, with a key that allows one call.

It prints one JSON object: the pieces of the reply, when each came, and what the client raises for a wrong key and for
one call too many.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator

import anthropic
import openai

MODEL = "smol"
MESSAGES = [{"role": "user", "content": "What is the capital of France? Then tell a long story about that city."}]
TOKENS = 48

Chat = Callable[[str, str], Iterator[str]]


def chat_with_openai(url: str, key: str) -> Iterator[str]:
    # A retry would hide a lost call, and wait out a limit.
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)
    chunks = client.chat.completions.create(
        model=MODEL, messages=MESSAGES, max_tokens=TOKENS, temperature=0, stream=True
    )
    for chunk in chunks:
        # Many programs index the choices, so a chunk without any must not reach a client that did not ask for usage.
        if text := chunk.choices[0].delta.content:
            yield text


def chat_with_anthropic(url: str, key: str) -> Iterator[str]:
    client = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0)
    with client.messages.stream(
        model=MODEL, messages=MESSAGES, max_tokens=TOKENS, extra_body={"temperature": 0}
    ) as stream:
        yield from stream.text_stream


def refusal(chat: Chat, url: str, key: str) -> dict[str, str]:
    try:
        list(chat(url, key))
    except (openai.APIStatusError, anthropic.APIStatusError) as error:
        # OpenAI's client unwraps the body's "error", and Anthropic's does not.
        details = error.body if isinstance(error, openai.APIStatusError) else error.body["error"]
        return {
            "class": f"{type(error).__module__}.{type(error).__name__}",
            "type": details["type"],
            "message": details["message"],
            "retryAfter": error.response.headers.get("retry-after", ""),
        }
    return {}


def main() -> None:
    vendor, url, key = sys.argv[1:]
    chat = {"openai": chat_with_openai, "anthropic": chat_with_anthropic}[vendor]
    pieces: list[str] = []
    seconds: list[float] = []
    for piece in chat(url, key):
        if not pieces:
            # This is asked now, since a slow machine might take the limit's whole minute over the reply.
            limited = refusal(chat, url, key)
        pieces.append(piece)
        seconds.append(time.monotonic())
    wrong = refusal(chat, url, "sk-wrong")
    print(json.dumps({"pieces": pieces, "seconds": seconds, "wrong": wrong, "limited": limited}))


if __name__ == "__main__":
    main()
