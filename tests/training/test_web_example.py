"""examples/web in headless Chromium, which must be on the path with its driver."""

import functools
import http.server
import json
import os
import runpy
import shutil
import subprocess
import threading

import numpy as np
import pytest

import irc
from tests import paths
from tests.onnx.importer.graphs import run
from tests.training.models import assert_same_weights, command

STEPS = 150
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"
INKED_PIXELS = """const {width, height} = chart;
    const {data} = chart.getContext("2d").getImageData(0, 0, width, height);
    return data.filter((blue, k) => k % 4 === 2 && blue > 200).length;"""


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "web"
    shutil.copytree(paths.ROOT / "examples/web", folder)
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit"], cwd=folder, check=True)
    runpy.run_path(str(folder / "make_files.py"))["main"](folder)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    options, driver = webdriver.ChromeOptions(), shutil.which("chromedriver")
    assert driver and shutil.which("chromium"), "install chromium and chromium-driver"
    options.binary_location = shutil.which("chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ["--headless", *QUIET.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.mark.slow
def test_the_page_trains_as_onnxruntime_does_and_offers_the_weights(site, browser, tmp_path):
    from selenium.webdriver.support.wait import WebDriverWait

    (folder, address), wait = site, WebDriverWait(browser, 120, poll_frequency=0.1).until
    browser.get(address)
    element = functools.partial(browser.find_element, "id")
    wait(lambda _: not element("status").text.startswith("Loading"))
    assert element("status").text == "Ready."
    element("steps").clear()
    element("steps").send_keys(str(STEPS))
    element("train").click()
    wait(lambda _: element("download").is_displayed() or "Error" in element("status").text)
    assert element("status").text.startswith(f"Step {STEPS}: loss")
    assert browser.execute_script(INKED_PIXELS) > 1000
    element("download").click()
    wait(lambda _: (tmp_path / "weights.safetensors").exists())

    model, tuned = folder / "model.onnx", tmp_path / "tuned.onnx"
    assert (
        command("update-weights", model, tmp_path / "weights.safetensors", "-o", tuned).exit_code
        == 0
    )
    data = json.loads((folder / "data.json").read_text())
    x, labels = np.float32(data["x"]), np.int64(data["labels"])
    trainer = irc.Trainer(model, "adam", 0.01, loss="cross-entropy")
    for rows in np.arange(STEPS * 64).reshape(STEPS, 64) % len(x):
        trainer.step(x=x[rows], labels=labels[rows])
    assert_same_weights(tuned, trainer.weights, 1e-3)
    assert np.mean(run(tuned, {"x": x})["logits"].argmax(1) == labels) > 0.95
