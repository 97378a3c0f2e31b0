"""A stand-in for W&B's server, on loopback: just enough of it for runs, agents and workspaces."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crossnet.config.compose import compose
from crossnet.data.split import split_study
from crossnet.jobs.source import read_study
from crossnet.training.fit import Fit
from crossnet.training.plan import Plan


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        if self.server.down:
            return self.send_error(503)
        self.server.received.append((self.path, body.decode(errors="replace")))
        answer = {"data": self.server.answer(json.loads(body))} if self.path == "/graphql" else {}
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps(answer).encode())

    do_PUT = do_POST

    def log_message(self, *_):
        pass


def operation(request):
    return re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.down, self.received, self.sweep, self.commands = False, [], {}, []

    def answer(self, request):
        given = request.get("variables") or {}
        match operation(request).lower():
            case "viewer" | "getviewer":
                return {"viewer": {"id": "1", "entity": "us", "username": "us", "flags": "{}"}}
            case "upsertbucket":
                project = {"id": "1", "name": given.get("project"), "entity": {"id": "1", "name": "us"}}
                return {
                    "upsertBucket": {"bucket": {"id": "1", "name": given.get("name"), "project": project}}
                }
            case "createrunfiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in given["files"]]
                return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
            case "sweepwithruns":
                return {"project": {"sweep": {"config": json.dumps(self.sweep), "runs": {"edges": []}}}}
            case "createagent":
                return {"createAgent": {"agent": {"id": "1"}}}
            case "heartbeat":
                commands, self.commands = self.commands, []
                return {"agentHeartbeat": {"commands": json.dumps(commands)}}
            case "upsertview2":
                return {"upsertView": {"view": {"id": "1", "name": given["name"]}}}
        return {}

    def text(self):
        return "\n".join(body for _, body in self.received)

    def calls(self, name):
        requests = [json.loads(body) for path, body in self.received if path == "/graphql"]
        return [each["variables"] for each in requests if operation(each) == name]

    def streamed(self, file):
        sent = [
            json.loads(body).get("files", {}) for path, body in self.received if path.endswith("file_stream")
        ]
        return [json.loads(line) for files in sent for line in files.get(file, {}).get("content", [])]


@pytest.fixture
def wandb_server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fit_of():
    """A model of the demo data, built and not yet trained."""

    def build(**settings):
        config = compose({"dataset.people": 100, "trainer.accelerator": "cpu", **settings})
        plan = Plan.of(config)
        return Fit(plan, split_study(read_study(config), plan.split))

    return build
