"""The recipes of docs/shipping.md, each in a fresh interpreter and folder."""

import json
import re
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path

import joblib
import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "shipping.md").read_text("utf-8")
SETUP, *SECTIONS = PAGE.split("\n## ")


def blocks(text, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def run_recipe(title, package, folder):
    if find_spec(package) is None:
        pytest.skip(f"needs {package}")
    (section,) = [each for each in SECTIONS if each.startswith(title)]
    assert blocks(section, "python")
    command = [sys.executable, "-c", blocks(SETUP + section, "python")]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return section


@pytest.mark.parametrize(
    ("title", "package"), [("skops", "skops"), ("MLflow", "mlflow"), ("ONNX", "skl2onnx")]
)
def test_recipe(title, package, tmp_path):
    run_recipe(title, package, tmp_path)


def post(port, rows):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request(
            "POST", "/predict", json.dumps(rows), {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    finally:
        connection.close()


def test_serving(tmp_path):
    section = run_recipe("Serving", "fastapi", tmp_path)
    (tmp_path / "service.py").write_text(blocks(section, "py"))
    model = joblib.load(tmp_path / "iris.joblib")
    sizes = [[5.1, 3.5, 1.4, 0.2], [6.0, 2.7, 4.1, 1.2], [6.9, 3.1, 5.9, 2.3]]
    rows = [dict(zip(model.feature_names_in_, [*row, "north"], strict=True)) for row in sizes]
    assert model.predict(pd.DataFrame(rows)).tolist() == [0, 1, 2]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = shlex.split(blocks(section, "console").replace("8000", str(port)))[1:]
    words += ["--timeout-worker-healthcheck", "120"]  # a busy machine starts its workers slowly
    command = [sys.executable, "-m", *words, "--no-access-log"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = []
            while sum("startup complete" in line for line in log) < 2:
                log.append(server.stderr.readline())
                assert log[-1], "".join(log)
                assert "Traceback" not in log[-1]
            with ThreadPoolExecutor(4) as clients:
                assert list(clients.map(post, [port] * 20, [rows] * 20)) == [(200, [0, 1, 2])] * 20
            assert post(port, [rows[0] | {"site": "east"}])[0] == 422
        finally:
            server.terminate()
