"""chatbot.py, config.py, data.py and model.py, as an installed TensorBro imports them."""

from pathlib import Path

# A wheel has them in this folder. An editable install leaves them at the top of the checkout.
if not Path(__file__).with_name("chatbot.py").exists():
    __path__.append(str(Path(__file__).parents[2]))
