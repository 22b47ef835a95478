"""Opens the port, says where the page is, and serves it."""

import io
import ipaddress
import socket
from argparse import Namespace
from contextlib import suppress

import segno
import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware

from tensorbro.chat.bot import Bot
from tensorbro.chat.transcript import Transcript
from tensorbro.chat.web.api import make_app
from tensorbro.chat.web.visitors import Visitors
from tensorbro.console import say
from tensorbro.errors import UserError
from tensorbro.responders.persona import Persona

PORT = 8000
_NOWHERE = "192.0.2.1"  # reserved for documentation


def serve(bot: Bot, persona: Persona | None, arguments: Namespace) -> int:
    if not arguments.share_private and bot.is_private():
        raise UserError(
            "This bot has read private chats, and can repeat them to anyone who talks to it.\n"
            "If everyone in those chats would agree to that, add --share-private."
        )
    host, port = arguments.host or "127.0.0.1", PORT if arguments.port is None else arguments.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"Cannot listen on {host}, port {port}: {cause}. Try another.") from None
    address, port = ipaddress.ip_address(listener.getsockname()[0]), listener.getsockname()[1]
    app = make_app(Visitors(bot, persona))
    if address.is_loopback and address.version == 4:
        # Or a web page could point a name of its own at this machine, and be let in.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", str(address), host])
    transcript = Transcript.of(bot.settings)
    bot.warm_up()
    shown = _own_address() if address.is_unspecified else str(address)
    url = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/"
    if not address.is_loopback:
        code = io.StringIO()
        segno.make_qr(url).terminal(code, compact=True, border=2)
        say(code.getvalue())
    say(f"The page is at {url}", f"Conversations go to {transcript.path}. Ctrl-C stops.")
    with suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            app, log_level="warning", timeout_keep_alive=60, timeout_graceful_shutdown=5
        )
        uvicorn.Server(config).run([listener])
    return 0


def _own_address() -> str:
    """The one that other machines would use. Choosing a route sends no packet."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((_NOWHERE, 9))
        return probe.getsockname()[0]
    return socket.gethostname()
