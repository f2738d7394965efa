"""Serves the page beside the agent, on a thread of its own."""

import mimetypes
import secrets
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST

from occam.host.agent.agent import Agent
from occam.host.agent.config import HostConfig
from occam.host.outputs.metrics import metrics_text
from occam.host.teaching.worker import TrainingWorker
from occam.host.web.calibration_routes import calibration_routes
from occam.host.web.fleet_routes import fleet_routes
from occam.host.web.guard import AccessGuard
from occam.host.web.history_routes import history_routes
from occam.host.web.job_routes import job_routes
from occam.host.web.replies import as_json
from occam.host.web.rig_routes import rig_routes
from occam.host.web.teaching_routes import teaching_routes
from occam.host.web.workbench import Workbench
from occam.shared.compute.threads import SupervisedThread
from occam.shared.errors import OccamError
from occam.shared.io.files import read_text, write_durably
from occam.shared.link.endpoints import PAGE_PORT, endpoint_of, is_loopback, listening_socket
from occam.shared.link.keys import WEB_TOKEN

_TO_FINISH_S = 3


def _app(bench: Workbench, guard: AccessGuard) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="OC-Cam", version=version("occam-rig"), docs_url=None, redoc_url=None)
    app.middleware("http")(guard)
    for routes in (rig_routes, teaching_routes, job_routes, calibration_routes, history_routes, fleet_routes):
        app.include_router(routes(bench))

    @app.exception_handler(OccamError)
    @app.exception_handler(OSError)
    def mistake(_: Request, error: Exception) -> Response:
        return as_json({"detail": str(error).encode(errors="backslashreplace").decode()}, 400)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        return as_json({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)

    @app.get("/metrics", tags=["Rigs"])
    def metrics() -> Response:
        """For Prometheus."""
        agent = bench.agent
        return Response(metrics_text(agent.stats, agent.problems, agent.lookout), media_type=CONTENT_TYPE_LATEST)

    # Windows takes these from its registry, where other programs change them, and a browser then refuses the modules.
    for ending, kind in ((".js", "text/javascript"), (".css", "text/css"), (".html", "text/html")):
        mimetypes.add_type(kind, ending)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _listener(address: str) -> socket.socket:
    """With no address asked for, a second agent on this machine takes any free port."""
    endpoint = endpoint_of(address or "127.0.0.1", PAGE_PORT)
    try:
        return listening_socket(endpoint)
    except (OSError, ValueError) as error:
        if not address:
            return _listener("127.0.0.1:*")
        raise OccamError(f"the page cannot be served at {address} ({error}); choose another --web") from error


def _token(path: Path) -> str:
    if not (path.exists() and read_text(path).strip()):
        write_durably(path, f"{secrets.token_hex(16)}\n".encode(), mode=0o600)
    return read_text(path).strip()


@contextmanager
def serving_page(agent: Agent, config: HostConfig, state: Path) -> Iterator[str]:
    """Serve the page for the length of a block, and give its address."""
    with _listener(config.web) as listener, closing(TrainingWorker(state)) as worker:
        # Replies are written in two parts, and the second would wait 40 ms for the first to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port = listener.getsockname()
        token = None if is_loopback(f"{host}:{port}") else _token(state / WEB_TOKEN)
        app = _app(Workbench(agent, worker), AccessGuard(token, port))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none", proxy_headers=False))
        agent.threads.append(thread := SupervisedThread("page", partial(server.run, [listener])))
        try:
            yield f"http://{socket.gethostname() if host == '0.0.0.0' else host}:{port}/" + (
                f"?token={token}" if token else ""
            )
        finally:
            agent.threads.remove(thread)
            server.should_exit = True
            thread.join(_TO_FINISH_S)
