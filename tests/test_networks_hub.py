"""The real hub client against a mock hub on loopback. It reads its settings on import, so it runs apart."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from onnx_files import like_the_hubs_person, redness

from layerflow.networks.loading import PERSON_REPOSITORY, PERSON_REVISION

LOAD = """
import logging, sys, numpy
from layerflow.errors import ModelError
from layerflow.networks import load_network
logging.getLogger("layerflow").addHandler(logging.StreamHandler(sys.stdout))
logging.getLogger("layerflow").setLevel(logging.INFO)
try:
    network = load_network(sys.argv[1])
    print(network.input_shape, f"{network.figure(numpy.full((9, 9, 3), 102, numpy.uint8)).mean():.2f}")
except ModelError as error:
    print(error)
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        hub.agents.add(self.headers["User-Agent"])
        listing = {
            "id": hub.repository,
            "sha": PERSON_REVISION,
            "siblings": [{"rfilename": n} for n in hub.files],
        }
        pages = {f"/{hub.repository}/resolve/{hub.revision}/{name}": body for name, body in hub.files.items()}
        pages[f"/api/models/{hub.repository}/revision/{hub.revision}"] = json.dumps(listing).encode()
        body = pages.get(self.path.partition("?")[0]) or b""
        self.send_response(200 if body else 403)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", PERSON_REVISION)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repository, self.revision, self.files = "owner/model", "main", {}
        self.requests, self.agents = [], set()
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "LAYERFLOW_"))}
        self.environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(home)}
        self.environment |= {"no_proxy": "127.0.0.1", "HF_HUB_DISABLE_XET": "1"}

    def load(self, name):
        """The lines that loading the model prints."""
        self.requests.clear()
        command = [sys.executable, "-c", LOAD, name]
        return subprocess.check_output(command, env=self.environment, text=True).splitlines()


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_person_is_announced_downloaded_without_telemetry_and_then_needs_no_connection(hub):
    hub.repository, hub.revision = PERSON_REPOSITORY, PERSON_REVISION
    hub.files = {"onnx/model_fp16.onnx": b"unwanted", "onnx/model.onnx": like_the_hubs_person()}
    announcement, result = hub.load("person")
    assert announcement.startswith(f"downloading {PERSON_REPOSITORY}")
    assert result.startswith("(144, 256)")
    assert all(PERSON_REPOSITORY in path and "fp16" not in path for path in hub.requests)
    assert not any("agent/" in agent or "torch/" in agent for agent in hub.agents)
    assert (hub.load("person"), hub.requests) == ([result], [])


def test_a_preprocessor_config_is_followed_also_from_the_cache(hub):
    config = {"size": {"height": 16, "width": 24}, "image_mean": [-1, 0, 0], "image_std": [2, 1, 1]}
    hub.files = {
        "model.onnx": redness(shape=(1, 3, "h", "w")),
        "preprocessor_config.json": json.dumps(config).encode(),
    }
    assert hub.load("owner/model")[-1] == "(16, 24) 0.70"
    assert (hub.load("owner/model"), hub.requests) == (["(16, 24) 0.70"], [])


def test_an_unusual_file_is_offered_by_name(hub):
    hub.files = {"small/net.onnx": redness()}
    assert hub.load("owner/model")[-1].endswith("name a file, such as owner/model/small/net.onnx")
    assert hub.load("owner/model/small/net.onnx")[-1] == "(12, 20) 0.40"


@pytest.mark.parametrize("is_reachable", [True, False])
def test_a_failed_download_says_where_to_put_the_file(hub, is_reachable):
    if not is_reachable:
        hub.environment["HF_HUB_OFFLINE"] = "1"
    _, line = hub.load("person")
    assert line.startswith(f"can't download {PERSON_REPOSITORY}")
    assert "as selfie_segmentation_landscape.onnx in a folder, and set LAYERFLOW_MODELS" in line
