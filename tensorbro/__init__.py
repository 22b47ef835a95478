"""TensorBro: a sequence-to-sequence chatbot that you train yourself."""
