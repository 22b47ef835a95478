"""A base's chat template: the text that it expects around each turn of a conversation."""

import re
from datetime import date
from typing import NamedTuple

from tensorbro.errors import UserError, extra
from tensorbro.hub import Base

# For a base that was never taught to chat, such as GPT-2.
PLAIN = (
    "{% for message in messages %}"
    "{{ {'system': '', 'user': 'User: ', 'assistant': 'Bot: '}[message['role']] }}"
    "{{ message['content'] + '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}Bot:{% endif %}"
)
_DAY = date(2025, 1, 1)  # for a template that tells the date, which must not change after training


class Layout(NamedTuple):
    """What comes before each part of a conversation."""

    system: str
    first: str  # the user's first turn
    reply: str
    turn: str  # each later one of the user's


def template_of(base: Base) -> str:
    if path := base.file("chat_template.jinja"):
        return path.read_text(encoding="utf-8")
    found = tokenizer_config(base).get("chat_template") or PLAIN
    return found if isinstance(found, str) else found[0]["template"]


def layout_of(base: Base) -> Layout:
    """Found by filling the template in, so that users' text never has to go through it."""
    with extra("pretrained"):
        from jinja2 import TemplateError
        from jinja2.sandbox import ImmutableSandboxedEnvironment

    roles = ["system", "user", "assistant", "user"]
    named = {
        name: token for name, token in tokenizer_config(base).items() if name.endswith("_token")
    }
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    try:
        text = jinja.from_string(template_of(base)).render(
            {name: t["content"] if isinstance(t, dict) else t for name, t in named.items()},
            messages=[{"role": role, "content": "\ue000"} for role in roles],
            strftime_now=_DAY.strftime,
        )
    except TemplateError:
        text = ""
    if len(parts := re.split("\ue000", text)) != len(roles) + 1 or not parts[3]:
        raise UserError(
            f"{base.title}'s chat template cannot lay out a system message and then turns. "
            "Choose another BASE."
        )
    return Layout(*parts[:-1])


def tokenizer_config(base: Base) -> dict:
    return base.json("tokenizer_config.json") if base.file("tokenizer_config.json") else {}
