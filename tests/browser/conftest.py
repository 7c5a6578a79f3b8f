"""Pages that svmcert writes, and a headless Chromium. SVMCERT is the path of the binary."""

import csv
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGITS = [EXAMPLES / "digits.model", "--data", EXAMPLES / "digits-test.csv", "--clip", "0,1"]
LABELS = ["<script>alert(1)</script>", "=1+1"]
FEATURES = ["<img src=x onerror=alert(2)>", "{{ 7*7 }}", '"it\'s" &amp;', "w" * 120]
MODEL = "<b onclick=alert(3)>m"


def svmcert(folder, *arguments, exits=0):
    command = [Path(os.environ["SVMCERT"]).resolve(), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == exits, done.stderr


def write_model(folder, rho=0.0):
    head = f"svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho {rho}\n"
    body = "label 1 2\nnr_sv 1 1\nSV\n1 1:1 3:0.5\n-1 2:1 4:0.5\n"
    (folder / f"{MODEL}.model").write_text(head + body)


def write_table(folder):
    draw = random.Random(1).random
    with (folder / "table.csv").open("w", newline="") as file:
        rows = [[draw() for _ in FEATURES] for _ in range(100)]
        labelled = [[LABELS[a + c / 2 < b + d / 2], a, b, c, d] for a, b, c, d in rows]
        csv.writer(file).writerows([["label", *FEATURES], *labelled])


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write_model(folder)
    write_table(folder)
    other = shutil.copy(DIGITS[0], folder / f"{MODEL}-digits.model")
    table = [f"{MODEL}.model", "--data", "table.csv", "--class-names", ",".join(LABELS)]
    runs = {
        "images": ["verify", *DIGITS, "--eps", "0.02:0.1:0.02", "--limit", "100"],
        "long radii": [
            "verify",
            *DIGITS,
            "--eps",
            f"{2 / 255},{8 / 255},{1 / 13}",
            "--limit",
            "60",
        ],
        "one radius": ["verify", *DIGITS, "--eps", "0.05", "--limit", "100"],
        "pairs": ["verify", *DIGITS, "--eps", "0.05,0.1", "--pairs", "--limit", "10"],
        "models": ["verify", other, *DIGITS, "--eps", "0.001,0.01,0.1", "--limit", "30"],
        "table": ["radius", *table, "--max-eps", "0.3"],
        "threshold": ["verify", *table, "--eps", "0.05,0.1", "--threshold", "0.25"],
        "ranges": ["bounds", *table, "--eps", "0.05,0.1"],
    }
    for name, arguments in runs.items():
        svmcert(folder, *arguments, "--out", name)

    (folder / "audit.toml").write_text(
        f"[[check]]\nmodel = '{MODEL}.model'\ndata = 'table.csv'\nclass_names = {LABELS}\n"
        "eps = [0.01, 0.05, 0.1]\nmax_drop = 5\n"
    )
    for rho, exits, *options in [(0, 0, "--accept"), (0, 0), (0.5, 1), (0.02, 0)]:
        write_model(folder, rho)
        svmcert(folder, "audit", "audit.toml", "--out", "audits", *options, exits=exits)
        if exits:
            failed = (folder / "audits/latest").resolve()
    paths = {name: folder / name / "report.html" for name in runs} | {
        "audit": folder / "audits/latest/report.html",
        "passed": folder / "audits/latest/index.html",
        "failed": failed / "index.html",
    }
    return {name: path.resolve().as_uri() for name, path in paths.items()}


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium")


@pytest.fixture
def visit(browser, pages):
    """Opens a page, and fails the test if it logs, alerts, throws or requests anything."""
    opened, events = [], []

    def open_page(name, width=1200, scheme="light"):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda sent: sent.url == pages[name] or events.append(sent))
        opened.append(page)
        page.goto(pages[name])
        for summary in page.locator("summary").all():
            summary.click()
        return page

    yield open_page
    for page in opened:
        page.close()
    assert not events
