"""A peer's process, which answers the requests of contestant.py.

python -m generation.peers NAME MODEL THREADS CONTEXT
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from generation.contestant import Answer, memory_bytes

GENAI = "onnxruntime-genai"
LLAMA = "llama.cpp"
LLAMA_FLASH = "llama.cpp, flash attention"


class Peer(Protocol):
    def load(self, model: str, threads: int, context: int) -> None: ...

    def rewind(self, length: int) -> None: ...

    def generate(self, given: Sequence[int], count: int) -> list[int]:
        """Read the tokens, and choose `count` more, of which the last is not read."""

    def scores_after(self, given: Sequence[int]) -> NDArray[np.float32]: ...


class Genai:
    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["ORTGENAI_DISABLE_TELEMETRY"] = "1"
        import onnxruntime_genai

        self._api = onnxruntime_genai

    def load(self, model: str, threads: int, context: int) -> None:
        config = self._api.Config(model)
        session = {"intra_op_num_threads": threads, "inter_op_num_threads": 1}
        config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
        self._model = self._api.Model(config)
        parameters = self._api.GeneratorParams(self._model)
        # It cannot go on past an end token, so `min_length` keeps it from choosing one.
        parameters.set_search_options(do_sample=False, max_length=context, min_length=context)
        self._generator = self._api.Generator(self._model, parameters)

    def rewind(self, length: int) -> None:
        self._generator.rewind_to(length)

    def generate(self, given: Sequence[int], count: int) -> list[int]:
        self._generator.append_tokens(np.array(given, np.int32))
        for _ in range(count):
            self._generator.generate_next_token()
        return list(self._generator.get_sequence(0)[-count:].tolist())

    def scores_after(self, given: Sequence[int]) -> NDArray[np.float32]:
        self._generator.append_tokens(np.array(given, np.int32))
        return np.ravel(self._generator.get_logits())


class Llama:
    """Calls llama.cpp's C functions, which the package declares, and none of the package's own classes."""

    def __init__(self, flash_attention: bool) -> None:
        import llama_cpp

        self._api, self._flash_attention = llama_cpp, flash_attention

    def load(self, model: str, threads: int, context: int) -> None:
        api = self._api
        api.llama_backend_init()
        loading = api.llama_model_default_params()
        loading.load_mode = api.LLAMA_LOAD_MODE_NONE  # a mapped file would count beside its repacked copy
        weights = api.llama_model_load_from_file(os.fsencode(model), loading)
        if not weights:
            raise OSError(f"cannot load {model}")
        running = api.llama_context_default_params()
        running.n_ctx = running.n_batch = context
        running.n_ubatch = 128  # on long prompts it is faster than the default of 512, and takes less memory
        running.n_outputs_max = 1
        running.n_threads = running.n_threads_batch = threads
        running.flash_attn_type = int(self._flash_attention)
        running.no_perf = True
        self._context = api.llama_init_from_model(weights, running)
        if not self._context:
            raise OSError(f"cannot make a context of {context} tokens")
        self._vocabulary_size = api.llama_vocab_n_tokens(api.llama_model_get_vocab(weights))

    def rewind(self, length: int) -> None:
        self._api.llama_memory_seq_rm(self._api.llama_get_memory(self._context), 0, length, -1)

    def generate(self, given: Sequence[int], count: int) -> list[int]:
        chosen: list[int] = []
        for _ in range(count):
            chosen.append(int(self.scores_after(chosen[-1:] or given).argmax()))
        return chosen

    def scores_after(self, given: Sequence[int]) -> NDArray[np.float32]:
        tokens = (ctypes.c_int32 * len(given))(*given)
        # Such a batch asks for the scores of its last position only.
        if status := self._api.llama_decode(self._context, self._api.llama_batch_get_one(tokens, len(given))):
            raise OSError(f"llama_decode failed with {status}")
        scores = self._api.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(scores, (self._vocabulary_size,))


def negative_log_likelihood(scores: NDArray[np.floating[Any]], token: int) -> float:
    shifted = scores.astype(np.float64) - scores.max()
    return float(np.log(np.exp(shifted).sum()) - shifted[token])


class Server:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer

    def prompt(self, *tokens: int) -> Answer:
        self._peer.rewind(0)
        answer = self._timed(tokens, 1)
        self._prompt_length, self._first = len(tokens), answer["tokens"]
        return answer

    def decode(self, count: int) -> Answer:
        self._peer.rewind(self._prompt_length)
        return self._timed(self._first, count)

    def score(self, *window: int) -> Answer:
        self._peer.rewind(0)
        half = len(window) // 2
        unread, loss = window[:half], 0.0
        for token in window[half:]:
            loss += negative_log_likelihood(self._peer.scores_after(unread), token)
            unread = (token,)
        return {"loss": loss}

    def _timed(self, given: Sequence[int], count: int) -> Answer:
        start = time.perf_counter()
        tokens = self._peer.generate(given, count)
        return {"ms": (time.perf_counter() - start) * 1000, "tokens": tokens}


def main() -> None:
    name, model, threads, context = sys.argv[1:]
    peer: Peer = Genai() if name == GENAI else Llama(flash_attention=name == LLAMA_FLASH)
    host_bytes = memory_bytes("self", "VmRSS")
    peer.load(model, int(threads), int(context))
    print(json.dumps({"host_bytes": host_bytes}), flush=True)
    server = Server(peer)
    for request, *numbers in map(str.split, sys.stdin):
        print(json.dumps(getattr(server, request)(*map(int, numbers))), flush=True)


if __name__ == "__main__":
    main()
