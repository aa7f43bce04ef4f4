"""The speech and text models of export_wide.py, which have their publishers' weights."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from data_folders import Arrays
from export_transformers import MINILM, OPSET, TEXT
from huggingface_hub import hf_hub_download
from onnxruntime.transformers import optimizer

PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
WHISPER = "openai/whisper-tiny"
# "The quick brown fox jumps over the lazy dog."
PANGRAM = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
KOKORO_PHONEMES = 16  # its first three words
TOKENS = 128


def published_json(repository: str, file: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, file)).read_text(encoding="utf-8"))


def write_piper(model: Path) -> Arrays:
    shutil.copyfile(hf_hub_download(PIPER, PIPER_VOICE), model)
    table = published_json(PIPER, f"{PIPER_VOICE}.json")["phoneme_id_map"]
    symbols = "_".join(f"^{PANGRAM}$")  # Piper's marks for padding, the start and the end
    noise, length, duration_noise = 0, 1, 0  # without noise, every run gives the same sound
    return {
        "input": np.array([[table[symbol][0] for symbol in symbols]], np.int64),
        "input_lengths": np.array([len(symbols)], np.int64),
        "scales": np.array([noise, length, duration_noise], np.float32),
    }


def write_kokoro(model: Path) -> Arrays:
    """The voice is a seeded vector."""
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model.onnx"), model)
    table = published_json(KOKORO, "tokenizer.json")["model"]["vocab"]
    tokens = np.array([table[symbol] for symbol in PANGRAM[:KOKORO_PHONEMES]], np.int64)
    voice = 0.1 * np.random.default_rng(0).standard_normal((1, 256))
    return {
        "input_ids": np.pad(tokens, 1)[None],
        "style": voice.astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


def write_whisper_encoder(model: Path) -> Arrays:
    """Its input stands for 30 seconds of sound."""
    whisper = transformers.AutoModel.from_pretrained(WHISPER, attn_implementation="eager").eval()
    shape = (1, whisper.config.num_mel_bins, 2 * whisper.config.max_source_positions)
    mel = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    torch.onnx.export(
        whisper.get_encoder(),
        (torch.from_numpy(mel),),
        str(model),
        input_names=["input_features"],
        output_names=["last_hidden_state"],
        opset_version=OPSET,
        dynamo=False,
    )
    return {"input_features": mel}


def unpadded_text() -> Arrays:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    return dict(tokenizer(f"{TEXT} {TEXT}", truncation=True, max_length=TOKENS, return_tensors="np"))


def write_quantized_minilm(model: Path) -> Arrays:
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), model)
    return unpadded_text()


def write_optimized_minilm(model: Path) -> Arrays:
    """ONNX Runtime's transformer optimizer fuses its layers into com.microsoft operators."""
    original = hf_hub_download(MINILM, "onnx/model.onnx")
    fused = optimizer.optimize_model(original, model_type="bert", num_heads=12, hidden_size=384)
    fused.save_model_to_file(str(model))
    return unpadded_text()
