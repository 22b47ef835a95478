"""`--bot task`: dialogues that get something done, by frames and by a trained network."""
