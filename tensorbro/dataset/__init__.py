"""The processed/ folder, and the batches that are dealt from it."""
