"""The JSON API, and the page's files."""

import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from tensorbro.chat.web.visitors import MAX_MESSAGE, Visitor, Visitors
from tensorbro.console import say
from tensorbro.errors import UserError
from tensorbro.responders import Reply
from tensorbro.responders.safety import answer_for, helplines, subject_of
from tensorbro.text.cleaning import one_line

MAX_BODY = 1 << 16  # bytes; far more than a message, as a long one may be a cry for help
COOKIE, COOKIE_SECONDS = "tensorbro", 365 * 86400
COMMANDS = ("memory", "forget", "lessons", "undo")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
TOO_LONG = f"A message may be at most {MAX_MESSAGE} characters."
NO_COMMAND = f"The only commands here are /{', /'.join(COMMANDS)}."

router = APIRouter(prefix="/api")


class Message(BaseModel):
    text: str


class Choice(BaseModel):
    name: str


async def _token(request: Request, response: Response) -> str:
    token = request.cookies.get(COOKIE, "")
    if not re.fullmatch(r"[0-9a-f]{32}", token):
        token = secrets.token_hex(16)
        response.set_cookie(COOKIE, token, COOKIE_SECONDS, httponly=True, samesite="lax")
    return token


async def _room(request: Request) -> Visitors:
    return request.app.state.visitors


Token = Annotated[str, Depends(_token)]
Room = Annotated[Visitors, Depends(_room)]


def _exchange(number: int | None, text: str, reply: Reply) -> dict[str, Any]:
    about = {"source": reply.source, "confidence": reply.confidence}
    return {"number": number, "text": text, "reply": reply.text, **about}


def _state(visitor: Visitor) -> dict[str, Any]:
    bot = visitor.session.bot
    return {
        "name": visitor.session.name,
        "persona": visitor.persona,
        "personas": bot.personas.names() if bot.has_personas else [],
        "teachable": bot.remembers,
        "max_message": MAX_MESSAGE,
        "exchanges": [_exchange(n, *exchange) for n, exchange in enumerate(visitor.exchanges)],
    }


@router.get("/conversation")
def conversation(room: Room, token: Token) -> dict[str, Any]:
    """The visitor's conversation so far, and the personas on offer."""
    with room.attend(token) as visitor:
        return _state(visitor)


@router.post("/messages")
def send(message: Message, room: Room, token: Token) -> dict[str, Any]:
    """Says a line to the bot. A correction is a line too. No limit turns away a cry for help."""
    if not (text := one_line(message.text.encode(errors="replace").decode())):
        raise HTTPException(422, "The message is empty.")
    needs_help = room.bot.needs_help(text)
    if len(message.text) > MAX_MESSAGE and not needs_help:
        raise HTTPException(413, TOO_LONG)
    if re.match(r"/[A-Za-z]+( |$)", text) and not needs_help:
        raise HTTPException(403, NO_COMMAND)
    try:
        with room.attend(token) as visitor:
            reply = visitor.say(text)
            return _exchange(len(visitor.exchanges) - 1, text, reply)
    except HTTPException:  # too many requests, or a full room
        if not needs_help:
            raise
        return _exchange(None, text, answer_for(subject_of(text)))


@router.get("/messages/{number}/why")
def why(number: int, room: Room, token: Token) -> dict[str, Any]:
    """Where a reply came from, what else was considered, and where the network looked."""
    with room.attend(token) as visitor:
        if not 0 <= number < len(visitor.exchanges):
            raise HTTPException(404, "Your conversation has no such message.")
        reply, session = visitor.exchanges[number][1], visitor.session
        turns = session.conversation.turns[: 2 * number + 1]
        attention = session.bot.attention(turns, reply.text, session.current_persona)
    candidates = [candidate._asdict() for candidate in reply.candidates]
    return reply._asdict() | {
        "candidates": candidates,
        "attention": attention and attention._asdict(),
    }


@router.put("/persona")
def choose(choice: Choice, room: Room, token: Token) -> dict[str, Any]:
    """Starts a new conversation with one of the listed personas, or with "" the owner's choice."""
    personas = room.bot.personas
    if choice.name not in ["", *personas.names()]:
        raise HTTPException(404, "There is no such persona.")
    with room.attend(token) as visitor:
        visitor.session.become(personas.named(choice.name) if choice.name else room.persona)
        visitor.persona = choice.name
        return _state(visitor)


@router.post("/commands/{name}")
def command(name: str, room: Room, token: Token) -> dict[str, str]:
    """memory, forget, lessons or undo, on the visitor's own data."""
    if name not in COMMANDS:
        raise HTTPException(403, NO_COMMAND)
    with room.attend(token) as visitor:
        return {"text": visitor.session.run(name, "")}


async def _guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuses a large body before it is read, and a change that another site's page asks for."""
    origin = request.headers.get("origin", "").partition("://")[2]
    if "transfer-encoding" in request.headers:
        return JSONResponse({"detail": "Send a Content-Length."}, 411)
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        return JSONResponse(
            {"detail": f"{TOO_LONG} If you need someone to talk to, {helplines()}."}, 413
        )
    if "origin" in request.headers and origin != request.headers.get("host"):
        return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
    response = await call_next(request)
    response.headers.update(HEADERS)
    return response


def _malformed(request: Request, error: Any) -> Response:
    first = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)


def _failed(request: Request, error: Exception) -> Response:
    """The cause may name the owner's files, so only the owner is told."""
    say(str(error))
    return JSONResponse({"detail": "The bot has a problem, which its owner can see."}, 500)


def make_app(visitors: Visitors) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        visitors.close()

    # The interactive docs would load their scripts from a CDN.
    app = FastAPI(title="TensorBro", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.visitors = visitors
    app.middleware("http")(_guard)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(UserError, _failed)
    app.add_exception_handler(OSError, _failed)
    app.include_router(router)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
