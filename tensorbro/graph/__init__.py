"""TensorFlow 1.x-style building blocks, and the sessions that run them."""
