"""The pretrained network against its peers: `python -m benchmarks.transformer [--base NAME]`.

Training races `transformers` with `peft`, and decoding races llama.cpp. For that, run
`pip install llama-cpp-python`, which builds it for this processor.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import chatbot
import config
import data
from benchmarks import ours
from tensorbro.dataset.processed import Processed
from tensorbro.decoding.scoring import Likelihood
from tensorbro.networks import trees
from tensorbro.settings import Choices, Settings
from tensorbro.speed import cores
from tensorbro.systems.pretrained import Pretrained, validated

CONTEXT, STEPS = 128, 24
ROWS = 4  # conversations in one of the peer's batches


def conversations(texts: list[trees.Text]) -> list[tuple[list[int], list[int]]]:
    """As the peer is usually given them: each one whole, with labels on the bot's turns."""
    learned: dict[tuple[int, ...], set[int]] = defaultdict(set)
    longest: tuple[int, ...] = ()
    for ids, given in sorted(texts, reverse=True):
        longest = longest if longest[: len(ids)] == tuple(ids) else tuple(ids)
        learned[longest] |= set(range(given, len(ids)))
    return [
        ([*ids], [token if place in places else -100 for place, token in enumerate(ids)])
        for ids, places in learned.items()
    ]


def peft_perplexity(settings: Settings, minutes: float, half: bool) -> tuple[float, float]:
    """Rank 16 on every matrix, on our data and schedule. Also gives its pairs a second."""
    import peft
    import torch
    import transformers

    processed = Processed(settings)
    pairs, tokenizer = (
        data.load_data(processed, settings),
        data.STEPS.tokenizer(processed.vocabulary, settings),
    )
    rows = conversations(
        [
            trees.Text(pairs.prompts[r] + pairs.replies[r], len(pairs.prompts[r]) + 1)
            for r in range(len(pairs))
        ]
    )
    kind = torch.bfloat16 if half else torch.float32
    model = transformers.AutoModelForCausalLM.from_pretrained(tokenizer.base.folder, dtype=kind)
    model = peft.get_peft_model(
        model, peft.LoraConfig(r=16, lora_alpha=16, target_modules="all-linear")
    )
    optimizer = torch.optim.Adam(
        [w for w in model.parameters() if w.requires_grad], betas=(0.9, 0.99)
    )

    def loss(some: list[tuple[list[int], list[int]]]) -> Any:
        ids, labels = (
            torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, side)], True, filler)
            for side, filler in zip(zip(*some, strict=True), (0, -100), strict=True)
        )
        return model(ids, labels=labels).loss

    rows.sort(key=lambda row: len(row[0]))  # so that little of a batch is padding
    random, began, seen = np.random.default_rng(0), time.perf_counter(), 0
    while (done := (time.perf_counter() - began) / 60 / minutes) < 1:
        optimizer.param_groups[0]["lr"] = settings.LR * min(1, done * 10 + 0.02, (1 - done) * 2)
        first = random.integers(len(rows) - ROWS)
        loss(rows[first : first + ROWS]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        seen += ROWS * len(pairs) / len(rows)
    nats = tokens = 0.0
    for pair in validated(processed.held_out("valid")):
        prompt = [*tokenizer.prompt(pair.turns, pair.speaker, pair.brief), tokenizer.special.start]
        reply = [*tokenizer.encode(pair.reply), tokenizer.special.end]
        with torch.no_grad():
            nats += float(loss([(prompt + reply, [-100] * len(prompt) + reply)])) * len(reply)
        tokens += len(reply)
    return float(np.exp(nats / tokens)), seen / minutes / 60


def milliseconds(step: Callable[[int], object]) -> float:
    times = []
    for number in range(STEPS):
        began = time.perf_counter()
        step(number)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def our_step(model: Any, count: int) -> float:
    decoder, rows = model.start([*range(100, 99 + CONTEXT)], 100), np.arange(count)
    for _ in range(2):
        decoder.step(rows + 100, rows * 0)
    return milliseconds(lambda number: decoder.step(rows + 100 + number, rows))


def llama_step(path: Path, count: int) -> float:
    """Its candidates share their context, as ours do."""
    import llama_cpp as llama

    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    options = llama.llama_context_default_params()
    options.n_ctx, options.n_seq_max, options.kv_unified = 512, count, True
    options.n_threads = options.n_threads_batch = cores()
    context = llama.llama_init_from_model(model, options)
    batch = llama.llama_batch_init(CONTEXT, 0, count)

    def decode(tokens: list[tuple[int, list[int]]]) -> None:
        batch.n_tokens = len(tokens)
        for row, (position, owners) in enumerate(tokens):
            batch.token[row], batch.pos[row], batch.logits[row] = 100 + row, position, True
            batch.n_seq_id[row] = len(owners)
            for place, owner in enumerate(owners):
                batch.seq_id[row][place] = owner
        assert llama.llama_decode(context, batch) == 0

    decode([(position, [*range(count)]) for position in range(CONTEXT)])
    return milliseconds(lambda n: decode([(CONTEXT + n, [owner]) for owner in range(count)]))


def quantized(workspace: Path) -> Path:
    import llama_cpp as llama

    whole, small = workspace / "f16.gguf", workspace / "q8_0.gguf"
    whole.unlink(missing_ok=True)
    export = ours.command(workspace, "--mode", "export", "--as", "gguf", "--to", str(whole))
    subprocess.run(export, check=True, capture_output=True)
    options = llama.llama_model_quantize_default_params()
    options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q8_0
    llama.llama_model_quantize(bytes(whole), bytes(small), ctypes.byref(options))
    return small


def race(workspace: Path, base: str, minutes: float) -> None:
    from tensorbro.networks.tuning import matrix_type

    run = ours.train(
        workspace, minutes / 2, "--fresh", "--preset", "pretrained", "--set", f"BASE={base}"
    )
    last, settings = run.history[-1], Choices(config, "pretrained", {}, workspace).resolve()
    print(
        f"TensorBro, {minutes / 2:g} min: perplexity {last['valid_perplexity']:.2f}, "
        f"{last['pairs'] / last['seconds']:.1f} pairs/s, {run.gigabytes:.1f} GB, "
        f"first step after {run.first_step:.0f} s"
    )
    perplexity, rate = peft_perplexity(settings, minutes, half=matrix_type().size == 2)
    print(f"peft, {minutes:g} min: perplexity {perplexity:.2f}, {rate:.1f} pairs/s")


def replying(workspace: Path) -> None:
    settings = Choices(config, workspace=workspace).resolve()
    run = chatbot.PROJECT.trained(settings)
    run.record.share = 1.0  # as in validation
    bot = Pretrained().load(chatbot.PROJECT, run, settings, 0)
    valid = validated(Processed(settings).held_out("valid"))
    bits = Likelihood.of(bot.model, bot.tokenizer, valid).figures()["bits_per_char"]
    print(f"Bits per character: {run.record.progress.best:.4f} in training, {bits:.4f} in 8 bits")
    theirs = quantized(workspace)
    for count in (1, 8):
        own = statistics.median(our_step(bot.model, count) for _ in range(3))
        peer = statistics.median(llama_step(theirs, count) for _ in range(3))
        print(f"A step for {count}: TensorBro {own:.1f} ms, llama.cpp {peer:.1f} ms")
    launch = []
    for _ in range(3):
        terminal = ours.Terminal(ours.command(workspace, "--mode", "chat"))
        terminal.wait_for(b"> ")
        os.write(terminal.ours, b"Where did he put it?\n")
        launch.append(terminal.wait_for(b"> ", times=2))
        os.write(terminal.ours, b"\n")
        terminal.finish()
    print(f"Launch to the first reply: {statistics.median(launch):.1f} s")
    print(f"Median reply: {ours.median_reply(workspace, '--bot', 'seq2seq', count=40):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--minutes", type=float, default=3, help="the peer's; 0 trains nothing")
    parser.add_argument("--workspace", type=Path, default=Path("benchmark-results/transformer"))
    arguments = parser.parse_args()
    print(f"Matrix product: {ours.matmul_gflops():.0f} GFLOP/s")
    if arguments.minutes:
        race(arguments.workspace, arguments.base, arguments.minutes)
    replying(arguments.workspace)


if __name__ == "__main__":
    main()
