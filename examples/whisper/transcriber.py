"""Runs a Whisper model on one recording at a time: in fp16 on a GPU, or in fp32 on the CPU."""

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import audio

# Whisper reads 30 seconds at once. A longer recording is read in turns, which its timestamps join together.
WINDOW_SAMPLES = 30 * audio.RATE


class Transcriber:
    def __init__(self, source: str, local: bool) -> None:
        # The model comes before the processor, whose loader hides why a download failed.
        self._model, report = WhisperForConditionalGeneration.from_pretrained(
            source, local_files_only=local, output_loading_info=True
        )
        # Transformers fills in missing weights with random ones, and only warns.
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"{len(missing)} tensors are missing, such as {missing[0]}")
        self._processor = WhisperProcessor.from_pretrained(source, local_files_only=local)
        # The keys look like "<|en|>". A model for English alone has none, and may not be told a language.
        self._languages = {token.strip("<|>") for token in getattr(self._model.generation_config, "lang_to_id", {})}

    def move_to(self, device: str) -> None:
        self._model.to(device=device, dtype=torch.float16 if device == "cuda" else torch.float32)

    def knows(self, language: str) -> bool:
        return language in (self._languages or {"en"})

    def transcribe(self, samples: np.ndarray, language: str | None = None, temperature: float = 0) -> str:
        """Gives the words that are spoken. With no language, the model tells which one it hears."""
        is_long = len(samples) > WINDOW_SAMPLES
        inputs = self._processor(
            samples,
            sampling_rate=audio.RATE,
            truncation=False,
            padding="longest" if is_long else "max_length",
            return_attention_mask=True,
            return_tensors="pt",
        ).to(device=self._model.device, dtype=self._model.dtype)
        task = {"task": "transcribe", "language": language} if self._languages else {}
        tokens = self._model.generate(**inputs, **task, temperature=temperature, return_timestamps=is_long)
        text: str = self._processor.batch_decode(tokens, skip_special_tokens=True)[0]
        return text.strip()
