"""The program that holds llama.cpp: settings in on one line, its address out on one line.

It is run by its path and imports nothing of iterant, so that it starts fast.
"""

import json
import os
import sys


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever llama.cpp prints belongs in the log
    # By default a thread spins for milliseconds at each step of each layer. Beside any other
    # busy program, such as a check, that keeps the thread that it waits for off the CPU.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.model_alias = {"local"}
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [settings["key"]]
    params.ui = params.warmup = params.prefill_assistant = False
    params.verbosity = 1  # errors only
    params.n_parallel = settings["parallel"]
    params.n_ctx = settings["context"] * settings["parallel"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    # A cancelled call is noticed between batches, and a CPU gains nothing from larger ones.
    if not any(device["name"] != "CPU" for device in xllamacpp.get_device_info()):
        params.n_batch = params.n_ubatch = 128
    params.cache_ram_mib = 2048  # prompts set aside while another conversation has the slot
    # An edit mostly copies its input, and to check eight tokens costs far less than to write them.
    kind = xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
    params.speculative.types = [kind]
    params.speculative.ngram_simple.size_n, params.speculative.ngram_simple.size_m = 4, 7
    server = xllamacpp.Server(params)
    print(server.listening_address, file=answer, flush=True)

    sys.stdin.read()  # ends when the parent does, however it ends
    os._exit(0)


if __name__ == "__main__":
    main()
