"""Tiny random models, saved by the transformers library as the real ones are."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from tensorbro.corpora.smalltalk import FOLDER

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m['role'] + '\\n' + m['content'] }}<|im_end|>{{ '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
TOKENS = 600
LLAMA = {
    "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3, "num_attention_heads": 4,
    "num_key_value_heads": 2, "vocab_size": TOKENS, "initializer_range": 0.15,
}  # fmt: skip
ROPE = {
    "rope_type": "llama3", "rope_theta": 5e4, "factor": 8.0, "low_freq_factor": 1.0,
    "high_freq_factor": 4.0, "original_max_position_embeddings": 64,
}  # fmt: skip
CONFIGS = {
    "llama": transformers.LlamaConfig(**LLAMA, tie_word_embeddings=True),
    "llama3": transformers.LlamaConfig(**LLAMA | {"vocab_size": 608}, rope_parameters=ROPE),
    "gpt2": transformers.GPT2Config(
        n_embd=64, n_layer=2, n_head=4, vocab_size=TOKENS, initializer_range=0.15, bos_token_id=0
    ),
}


def write(kind, folder):
    """llama3 has a head of its own, more rows than tokens, and several files of weights."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=TOKENS,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train([str(FOLDER / "food.txt")], trainer)
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)
    wrapped.chat_template = None if kind == "gpt2" else CHATML
    wrapped.save_pretrained(folder)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(CONFIGS[kind])
    with torch.no_grad():
        for gain_or_bias in (weight for weight in model.parameters() if weight.ndim == 1):
            gain_or_bias += 0.1 * torch.randn_like(gain_or_bias)
    model.save_pretrained(folder, max_shard_size="200KB" if kind == "llama3" else "1GB")
    return folder


def log_chances(folder, ids):
    """[tokens, vocabulary], by the transformers library."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([list(ids)])).logits[0].log_softmax(-1).numpy()
