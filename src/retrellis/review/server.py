"""The review's web server. It answers only its own page, on this machine."""

import logging
import re
import secrets
import socket
from typing import Any, Self

from flask import (
    Blueprint,
    Flask,
    Response,
    abort,
    redirect,
    render_template,
    request,
    send_from_directory,
)
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from waitress.server import create_server

from retrellis.corrections.matching import TimeSpan
from retrellis.errors import RetrellisError, explain
from retrellis.export.read_tables import is_results
from retrellis.report.page import SHARED_FILES
from retrellis.review import sound
from retrellis.review.folder import ConflictError
from retrellis.review.session import Edit, Review
from retrellis.review.tables import RowQuery

_LOOPBACK = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # a tunnel may use any port
_LONGEST_WINDOW = 180  # seconds
_LARGEST_REQUEST = 2**16  # bytes
_THREADS = 6  # as many as a browser's connections, so that an edit never keeps the sound waiting
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; "
    "img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


class _Window(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    start: float = Field(ge=-1e6, le=1e6)  # seconds
    end: float
    columns: int = Field(1000, ge=1, le=4000)
    top: int = Field(8000, ge=1000, le=8000)  # Hz

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if not 0 < self.end - self.start <= _LONGEST_WINDOW:
            raise ValueError(f"a window lasts up to {_LONGEST_WINDOW} s")
        return self

    @property
    def span(self) -> TimeSpan:
        return self.start, self.end


def create_app(review: Review, token: str, ticket: str | None = None) -> Flask:
    """Serve a review below `/TOKEN/`. `/open/TICKET` leads there, once.

    The token is in the path, since a cookie would go to every other server on this machine too.
    """
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    nonce, tickets = secrets.token_urlsafe(), {ticket}

    @app.before_request
    def guard() -> None:
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host) or request.origin not in (None, f"http://{host}"):
            abort(403, "Only the review's own page, on localhost, may ask.")
        first = request.path.split("/")[1]
        if first != "open" and not secrets.compare_digest(first.encode(), token.encode()):
            abort(403, "Open the whole address that `retrellis review` printed.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _POLICY.format(nonce=nonce)
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(RetrellisError)
    @app.errorhandler(OSError)
    def report_error(cause: Exception) -> ResponseReturnValue:
        return {"error": explain(cause)}, 409 if isinstance(cause, ConflictError) else 400

    @app.errorhandler(ValidationError)
    def report_bad_request(cause: ValidationError) -> ResponseReturnValue:
        first = cause.errors()[0]
        return {"error": " ".join([*map(str, first["loc"]), first["msg"]])}, 400

    @app.get("/open/<given>")
    def enter(given: str) -> ResponseReturnValue:
        """Let in the browser that was started for the user; others can see its command line."""
        if given not in tickets:
            abort(403, "Open the address that `retrellis review` printed.")
        tickets.clear()
        return redirect(f"/{token}/")

    @app.get(f"/{token}/")
    def page() -> str:
        name, is_run = review.results.resolve().name, is_results(review.results)
        return render_template("review.html", name=name, is_run=is_run, nonce=nonce)

    @app.get(f"/{token}/shared/<any('theme.css', 'player.js'):name>")
    def shared_file(name: str) -> Response:
        return send_from_directory(SHARED_FILES, name)

    app.register_blueprint(_api(review), url_prefix=f"/{token}/api")
    return app


def _api(review: Review) -> Blueprint:
    api = Blueprint("api", __name__)

    def window() -> _Window:
        return _Window.model_validate(request.args.to_dict())

    @api.before_request
    def check_row() -> None:
        if (request.view_args or {}).get("row", 0) >= len(review.sentences):
            raise RetrellisError("there is no such sentence")

    @api.get("/progress")
    def progress() -> dict[str, Any]:
        return {
            "command": review.command(),
            "folder": str(review.corrections),
            "is_ready": review.is_ready,
            **review.sentences.progress(),
        }

    @api.get("/rows")
    def rows() -> dict[str, Any]:
        return review.sentences.page(RowQuery.model_validate(request.args.to_dict()))

    @api.get("/rows/<int:row>")
    def describe(row: int) -> dict[str, Any]:
        return review.describe(row)

    @api.get("/rows/<int:row>/tiers")
    def tiers(row: int) -> dict[str, Any]:
        return review.tiers(row, window().span)

    @api.get("/rows/<int:row>/peaks")
    def peaks(row: int) -> list[list[float]]:
        shown = window()
        return sound.peaks(review.utterance(row), shown.span, shown.columns)

    @api.get("/rows/<int:row>/spectrogram")
    def spectrogram(row: int) -> Response:
        shown = window()
        image = sound.spectrogram_png(review.utterance(row), shown.span, shown.columns, shown.top)
        return Response(image, mimetype="image/png")

    @api.get("/rows/<int:row>/audio")
    def audio(row: int) -> Response:
        return Response(sound.wav(review.utterance(row), window().span), mimetype="audio/wav")

    @api.get("/rows/<int:row>/pronunciations")
    def pronunciations(row: int) -> dict[str, Any]:
        return {"text": review.pronunciations(row, request.args.get("word", "")[:100])}

    @api.post("/rows/<int:row>/edits")
    def edit(row: int) -> dict[str, Any]:
        return review.edit(row, Edit.model_validate(request.get_json()))

    @api.post("/undo/<int:number>")
    def undo(number: int) -> dict[str, Any]:
        return review.undo(number)

    return api


class ReviewServer:
    """A review, listening on loopback. `url` is for the user, and `entrance` for a browser."""

    def __init__(self, review: Review, port: int = 0) -> None:
        token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as cause:
            raise RetrellisError(f"{explain(cause)}; give another port with --port") from None
        self._server = create_server(
            create_app(review, token, ticket),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=_LARGEST_REQUEST,
        )
        self.port = listener.getsockname()[1]
        self.url = f"http://{_LOOPBACK}:{self.port}/{token}/"
        self.entrance = f"http://{_LOOPBACK}:{self.port}/open/{ticket}"

    def run(self) -> None:
        """Serve until the process is interrupted."""
        self._server.run()
