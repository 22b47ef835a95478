"""Readers: each turns one format of corpus into dialogues."""
