"""Serves a sentence-transformers model as OpenAI's POST /v1/embeddings."""

import asyncio
import base64
import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

import torch
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError, field_validator
from sentence_transformers import SentenceTransformer
from starlette.exceptions import HTTPException

import startup

MAX_BODY_BYTES = 4 << 20
MAX_TEXTS = 2048
# Texts on the GPU at once, so that the memory of a call does not grow with its size.
BATCH_SIZE = 32


class Call(BaseModel):
    # faas-slice has routed by this name already, so any is accepted and echoed.
    model: str = ""
    input: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1, max_length=MAX_TEXTS)
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None

    @field_validator("input", mode="before")
    @classmethod
    def as_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


def error(status: int, message: str, param: str | None = None) -> JSONResponse:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return JSONResponse({"error": {"message": message, "type": kind, "param": param, "code": None}}, status)


def embed(model: SentenceTransformer, call: Call) -> JSONResponse:
    dimensions = model.get_sentence_embedding_dimension()
    if call.dimensions not in (None, dimensions):
        return error(400, f"dimensions: this model gives {dimensions}", "dimensions")
    try:
        vectors = model.encode(call.input, batch_size=BATCH_SIZE, normalize_embeddings=True, show_progress_bar=False)
    except torch.AcceleratorError:
        # Unlike a lack of memory, a CUDA error stays with the process. The cure is the restart that follows an exit.
        traceback.print_exc()
        os._exit(1)
    if call.encoding_format == "base64":
        embeddings = [base64.b64encode(vector.astype("<f4").tobytes()).decode() for vector in vectors]
    else:
        embeddings = vectors.tolist()
    data = [{"object": "embedding", "index": i, "embedding": embedding} for i, embedding in enumerate(embeddings)]
    read = model.tokenizer(call.input, truncation=True, max_length=model.max_seq_length)
    tokens = sum(map(len, read["input_ids"]))
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return JSONResponse({"object": "list", "data": data, "model": call.model, "usage": usage})


def create_app(model: SentenceTransformer) -> FastAPI:
    app = FastAPI(openapi_url=None)
    # One thread runs the model: its tokenizer is not safe to share, and two batches would need twice the memory.
    worker = ThreadPoolExecutor(max_workers=1)

    @app.post("/v1/embeddings")
    async def embeddings(request: Request) -> JSONResponse:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return error(413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; send fewer texts at once")
        try:
            call = Call.model_validate_json(body)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            where = ".".join(map(str, first["loc"]))
            return error(400, f"{where or 'body'}: {first['msg']}", where or None)
        return await asyncio.get_running_loop().run_in_executor(worker, embed, model, call)

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, refusal: HTTPException) -> JSONResponse:
        return error(refusal.status_code, f"{refusal.detail}: this server answers POST /v1/embeddings")

    @app.exception_handler(Exception)
    async def failed(_: Request, failure: Exception) -> JSONResponse:
        return error(500, f"{type(failure).__name__}; the function's log has the rest")

    return app


def load(source: str, local: bool) -> SentenceTransformer:
    """Loads the model twice. Transformers fills in missing tensors at random and only warns, so two loads differ."""

    def sample(model: SentenceTransformer) -> torch.Tensor:
        return model.encode("a sample", convert_to_tensor=True, show_progress_bar=False)

    first = sample(SentenceTransformer(source, device="cpu", local_files_only=local))
    model = SentenceTransformer(source, device="cpu", local_files_only=True)
    if not torch.allclose(first, sample(model), atol=1e-5):
        raise ValueError("tensors are missing, which the log names")
    return model


def main() -> None:
    device = startup.choose_device()
    # A download goes below $XDG_CACHE_HOME, which faas-slice/cache sets.
    folder = os.environ.get("FAAS_SLICE_MODEL_DIR")
    source = folder or os.environ["HF_MODEL"]
    with startup.loading(source, "check HF_MODEL and the network, or name a whole model's folder in faas-slice/model"):
        model = load(source, local=bool(folder))
    # This comes after the loading, so that a GPU that is too small is not reported as a fault of the weights.
    model.to(device)
    # An open port means ready, so the first and slowest run comes before it.
    embed(model, Call(input=["warm"]))
    print(f"{source} is warm on {model.device}", flush=True)
    uvicorn.run(
        create_app(model),
        # A host process stays on loopback. The Dockerfile sets listen_host, since a pod is called from outside.
        host=os.environ.get("listen_host", "127.0.0.1"),  # noqa: SIM112
        port=int(os.environ.get("port", "8080")),  # noqa: SIM112
        access_log=False,
    )


if __name__ == "__main__":
    main()
