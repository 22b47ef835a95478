"""TensorBro: a sequence-to-sequence chatbot that you train yourself.

import tensorbro
chat = tensorbro.load("my_workspace")
print(chat.say("Hi!").text)
"""

from importlib import import_module
from typing import Any

from tensorbro.errors import UserError

__version__ = "0.2.0"
__all__ = ["UserError", "load"]  # noqa: F822 - `load` is found below


def __getattr__(name: str) -> Any:
    if name == "load":
        return import_module("tensorbro.app.chatbot").load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
