"""Joey NMT's recurrent encoder and attention decoder, on PyTorch."""

import numpy as np
import torch
from joeynmt.decoders import RecurrentDecoder
from joeynmt.embeddings import Embeddings
from joeynmt.encoders import RecurrentEncoder

from benchmarks.peers import loop
from tensorbro.dataset.rows import Batch
from tensorbro.settings import Settings
from tensorbro.text.vocabulary import Vocabulary

PAD = Vocabulary.special.pad

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Joey(torch.nn.Module):
    def __init__(self, settings: Settings, log_frequencies: np.ndarray) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.settings = settings
        size, words = settings.HIDDEN_SIZE, len(log_frequencies)
        shared = {"rnn_type": "gru", "emb_size": size, "num_layers": settings.NUM_LAYERS}
        self.embed = Embeddings(size, vocab_size=words, padding_idx=PAD)
        # Its encoder only runs as a bidirectional one, so each direction gets half the width.
        self.encoder = RecurrentEncoder(hidden_size=size // 2, bidirectional=True, **shared)
        self.decoder = RecurrentDecoder(
            hidden_size=size,
            encoder=self.encoder,
            attention="luong",
            vocab_size=words,
            input_feeding=False,
            **shared,
        )
        self.decoder.output_layer.bias = torch.nn.Parameter(torch.tensor(log_frequencies))
        self.to(DEVICE)
        self.optimizer = torch.optim.Adam(self.parameters(), betas=(0.9, 0.99), fused=True)

    def forward(self, batch: Batch) -> torch.Tensor:
        order = np.argsort(-np.count_nonzero(batch.prompts, axis=1))  # it wants the longest first
        prompts, replies = (torch.tensor(side[order], device=DEVICE) for side in batch[:2])
        mask = (prompts != PAD)[:, None]
        memory, state, *_ = self.encoder(self.embed(prompts), mask.sum((1, 2)), mask)
        logits, *_ = self.decoder(
            trg_embed=self.embed(replies[:, :-1]),
            encoder_output=memory,
            encoder_hidden=state,
            src_mask=mask,
            unroll_steps=replies.shape[1] - 1,
        )
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), replies[:, 1:].flatten(), ignore_index=PAD, reduction="none"
        )
        return losses.view(len(order), -1).sum(1)[np.argsort(order)]

    def learn(self, batch: Batch, learning_rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.zero_grad()
        loss = self(batch).mean() / loop.REPLY_TOKENS
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters(), self.settings.MAX_GRAD_NORM)
        self.optimizer.step()
        loss.item()  # waits for a GPU

    def losses(self, batch: Batch, ranking: bool) -> np.ndarray:
        with torch.no_grad():
            return self(batch).cpu().numpy()


if __name__ == "__main__":
    loop.run(Joey)
