"""Turns an uploaded recording into the samples that Whisper takes: one channel at 16 kHz."""

from typing import BinaryIO

import numpy as np
import soundfile
from scipy.signal import resample_poly

RATE = 16_000
# A small compressed file can hold hours of sound, so these bound what is decoded.
MAX_MINUTES = 10
MAX_RATE = 192_000
BLOCK_FRAMES = 1 << 14


class UnusableAudioError(Exception):
    """A recording that is the caller's mistake."""


def decode(file: BinaryIO) -> np.ndarray:
    try:
        with soundfile.SoundFile(file) as recording:
            rate = recording.samplerate
            if rate > MAX_RATE:
                raise UnusableAudioError(f"it has {rate} samples a second; resample it to {MAX_RATE} or fewer")
            samples = _read_mono(recording)
    except soundfile.SoundFileError as error:
        raise UnusableAudioError("it cannot be read as audio; send WAV, FLAC, Ogg or MP3") from error
    return resample_poly(samples, RATE, rate)


def _read_mono(recording: soundfile.SoundFile) -> np.ndarray:
    """Reads in blocks, since the length that a file's header states may be missing or wrong."""
    blocks, frames = [], 0
    while len(block := recording.read(BLOCK_FRAMES, dtype="float32", always_2d=True)):
        frames += len(block)
        if frames > MAX_MINUTES * 60 * recording.samplerate:
            raise UnusableAudioError(f"it lasts over {MAX_MINUTES} minutes; send it in parts")
        blocks.append(block.mean(axis=1))
    if not blocks:
        raise UnusableAudioError("it holds no sound; send a recording")
    return np.concatenate(blocks)
