"""The pretrained Transformer: its graph, its adapters, and how it is loaded, run and exported."""
