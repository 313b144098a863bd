"""Serves a Whisper model as OpenAI's POST /v1/audio/transcriptions."""

import asyncio
import os
import traceback
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, Literal

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

import audio
import startup
from transcriber import Transcriber

MAX_BODY_BYTES = 25 << 20


class Options(BaseModel):
    """The form's fields beside its file. faas-slice has routed by `model` already, so any is accepted."""

    language: str | None = None
    response_format: Literal["json", "text"] = "json"
    temperature: float = Field(0, ge=0, le=1)
    # These two are refused, since ignoring them would give another answer than the caller asked for.
    stream: Literal["false"] = "false"
    prompt: Literal[""] = ""


class BodyTooLargeError(Exception):
    pass


def error(status: int, message: str, param: str | None = None) -> JSONResponse:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return JSONResponse({"error": {"message": message, "type": kind, "param": param, "code": None}}, status)


async def bounded_body(request: Request) -> AsyncGenerator[bytes, None]:
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > MAX_BODY_BYTES:
            raise BodyTooLargeError
        yield chunk


def transcribe(model: Transcriber, file: BinaryIO, options: Options) -> Response:
    if options.language and not model.knows(options.language):
        return error(400, "language: this model does not know it; write a code such as en, or leave it out", "language")
    try:
        text = model.transcribe(audio.decode(file), options.language or None, options.temperature)
    except audio.UnusableAudioError as unusable:
        return error(400, f"file: {unusable}", "file")
    except torch.AcceleratorError:
        # Unlike a lack of memory, a CUDA error stays with the process. The cure is the restart that follows an exit.
        traceback.print_exc()
        os._exit(1)
    return PlainTextResponse(text + "\n") if options.response_format == "text" else JSONResponse({"text": text})


def create_app(model: Transcriber) -> FastAPI:
    app = FastAPI(openapi_url=None)
    # One thread runs the model, since two recordings at once would need twice the memory.
    worker = ThreadPoolExecutor(max_workers=1)

    @app.post("/v1/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return error(400, "body: it is not a form; send multipart/form-data with the recording in its part `file`")
        try:
            form = await MultiPartParser(request.headers, bounded_body(request), max_files=1).parse()
        except BodyTooLargeError:
            return error(413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; compress the recording, or send parts")
        except (MultiPartException, ValueError) as broken:
            return error(400, f"body: the form cannot be read: {broken}")
        try:
            upload = form.get("file")
            if not isinstance(upload, UploadFile):
                return error(400, "file: it is missing; upload the recording in a part of that name", "file")
            try:
                options = Options.model_validate(dict(form))
            except ValidationError as invalid:
                first = invalid.errors()[0]
                return error(400, f"{first['loc'][0]}: {first['msg']}", str(first["loc"][0]))
            return await asyncio.get_running_loop().run_in_executor(worker, transcribe, model, upload.file, options)
        finally:
            await form.close()

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, refusal: HTTPException) -> JSONResponse:
        return error(refusal.status_code, f"{refusal.detail}: this server answers POST /v1/audio/transcriptions")

    @app.exception_handler(Exception)
    async def failed(_: Request, failure: Exception) -> JSONResponse:
        return error(500, f"{type(failure).__name__}; the function's log has the rest")

    return app


def main() -> None:
    device = startup.choose_device()
    # A download goes below $XDG_CACHE_HOME, which faas-slice/cache sets.
    folder = os.environ.get("FAAS_SLICE_MODEL_DIR")
    source = folder or os.environ["HF_MODEL"]
    with startup.loading(source, "check HF_MODEL and the network, or name a whole model's folder in faas-slice/model"):
        model = Transcriber(source, local=bool(folder))
    model.move_to(device)
    # An open port means ready, so the first and slowest run comes before it.
    model.transcribe(np.zeros(audio.RATE, dtype=np.float32), "en")
    print(f"{source} is warm on {device}", flush=True)
    uvicorn.run(
        create_app(model),
        # A host process stays on loopback. The Dockerfile sets listen_host, since a pod is called from outside.
        host=os.environ.get("listen_host", "127.0.0.1"),  # noqa: SIM112
        port=int(os.environ.get("port", "8080")),  # noqa: SIM112
        access_log=False,
    )


if __name__ == "__main__":
    main()
