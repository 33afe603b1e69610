"""The reports, as Chromium shows them at a phone's width, and on paper."""

import base64
from dataclasses import replace

import cv2
import numpy as np
import pytest
from distributed import LocalCluster
from playwright.sync_api import expect

import needlesight as ns
from needlesight.core.insertion import Estimate
from needlesight.core.measures import Measures, Summary
from needlesight.metrics.planar import ScoredFrame
from needlesight.report import training
from needlesight.report.evaluation import WorstFrames, breakdowns
from needlesight.report.index import Entry, write_index
from needlesight.report.page import write_page
from needlesight.report.planar import PlanarReport
from needlesight.report.spatial import SpatialReport

FRAME = ns.Frame(np.zeros((40, 40), np.uint8))
NONE = ns.Result("none", 0.0, region=(0, 0, 40, 40), follows_on=True)
UNSURE = replace(
    NONE, state="seen", needle=ns.Needle((20, 20), (0, 9)), tip_sd_px=3, angle_deg=29, doubtful=True
)


def show(page, path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(path.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    return page.locator("body")


def planar(page, tmp_path, pairs):
    report = PlanarReport("clip", 1.5, None, keep_screen=True)
    for index, (frame, result) in enumerate(pairs):
        report.add(frame, replace(result, time_s=index / 10))
    report.write(tmp_path / "report.html", Summary(Measures(), []), "", None, in_batch=True)
    return show(page, tmp_path / "report.html")


def test_a_brief_doubt_in_a_long_recording_is_listed_and_plotted(page, tmp_path):
    body = planar(page, tmp_path, [(FRAME, UNSURE if n == 4001 else NONE) for n in range(4100)])
    expect(page.get_by_role("row").nth(1)).to_have_text("4001400.10unsure")
    expect(body).to_contain_text("Needle seen0Unsure1")
    expect(body).to_contain_text("The tip's path")
    expect(page.get_by_role("link")).to_have_attribute("href", "../index.html")


def test_no_needle_draws_no_plots_and_invalid_frames_are_not_searched(page, tmp_path):
    body = planar(
        page, tmp_path, [(FRAME, NONE), (FRAME, NONE), (replace(FRAME, valid=False), NONE)]
    )
    expect(body).to_contain_text("No needle found2Marked invalid, not searched1")
    expect(body).not_to_contain_text("Over time")


def test_volumes_that_stop_early_are_not_success(page, tmp_path):
    report = SpatialReport("case", "profile", robot=True)
    for second in range(9):
        estimate = Estimate(second, "seen", np.zeros(3), np.eye(3)[2], np.eye(3), 0, 0, 0)
        report.add(estimate, measured=second < 3)
    report.write(tmp_path / "report.html", np.zeros((1, 3)), "", None)
    expect(show(page, tmp_path / "report.html").locator(".warning")).to_contain_text(
        "The images end at 2 s"
    )


def test_the_training_page_fits_a_phone(page, tmp_path):
    curves = training.curves({"loss": [(32, 9.0), (64, 8.0)]})
    write_page(tmp_path / "training.html", "mine.onnx", [], [curves], "", about=training.ABOUT)
    expect(show(page, tmp_path / "training.html").locator("img")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(("name", "paper_px"), [("evaluation", 718), ("index", 980)])
def test_wide_tables_and_plots_fit_on_paper(page, tmp_path, name, paper_px):
    """The widths are those of upright A4 and of Letter on its side, inside margins of 1 cm."""
    outcome = ScoredFrame("a_long_name_" * 3, 0, UNSURE.needle, UNSURE.needle, (40, 40), (0.1, 0.1))
    sections = breakdowns([outcome], "shipped")
    write_page(tmp_path / "evaluation.html", "Evaluation", [], sections, "", about="")
    groups = ("novice", "expert")
    entries = [
        Entry("a.mp4", "done", "a", measures={"passes": 1}, others={"group": group})
        for group in groups
    ]
    write_index(tmp_path / "index.html", entries, "")
    page.add_init_script("addEventListener('resize', (event) => event.stopImmediatePropagation())")
    page.goto((tmp_path / f"{name}.html").as_uri())  # printing, too, does not draw the plot again
    page.emulate_media(media="print")
    page.set_viewport_size({"width": paper_px, "height": 1000})
    rights = page.locator("th, circle").evaluate_all(
        "(all) => all.map((each) => each.getBoundingClientRect().right)"
    )
    assert max(rights) <= paper_px


def test_a_cluster_runs_index_and_its_reports_link_to_each_other(page, tmp_path, command):
    for name in ("a", "b"):
        np.save(tmp_path / f"{name}.npy", FRAME.pixels[None])
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **local,
    ) as cluster:
        options = "--out", tmp_path / "out", "--no-video", "--scheduler", cluster.scheduler_address
        assert command("locate", tmp_path / "a.npy", tmp_path / "b.npy", *options).returncode == 0
    show(page, tmp_path / "out/index.html")
    page.get_by_role("link", name="b.npy").click()
    page.get_by_role("link", name="All recordings").click()
    expect(page.locator("h1")).to_have_text("2 recordings")


def test_a_worst_frame_shows_a_label_outside_the_searched_region():
    worst = WorstFrames()
    outcome = ScoredFrame("clip", 0, ns.Needle((190, 50), (120, 20)), None, (200, 100))
    worst.add(outcome, np.zeros((100, 200), np.uint8), replace(NONE, region=(0, 0, 100, 100)))
    jpeg = base64.b64decode(worst.section("shipped").rows[0][0].uri.partition(",")[2])
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)[:, -40:].max() > 100
