"""The page in a real browser, and the CSV."""

import csv

import pytest

from motewatch_services.reporting.forms import render
from tests.dashboard.browser import chromium
from tests.reports.histories import Site

NASTY = '=1+1</td><script>alert(1)</script><img src=x> & "' + "W" * 150


@pytest.fixture(scope="module")
def report():
    site = Site()
    site.receiver("gw", name=NASTY)
    site.device("a", lambda at: 90, name=NASTY, group=NASTY)
    site.device("dead", days=(0, 14), state="silent")
    site.link("a", "gw", alone=50)
    site.incident("receiver_down", "gw", 11, message=NASTY, advice=NASTY, severity="critical")
    site.battery("a", 5, 3)
    return site.report().model_copy(update={"site": NASTY})


def test_the_page_stands_alone_keeps_text_as_text_and_fits_a_phone(report):
    with chromium() as browser:
        page, heard = browser.new_page(viewport={"width": 360, "height": 700}), []
        for event in "request", "dialog", "console":
            page.on(event, lambda what: heard.append(what))
        page.set_content(render(report, "html"))
        assert (heard, page.locator("script, img").count()) == ([], 0)
        assert page.title() == f"Network report: {NASTY}"
        assert all(NASTY in section for section in page.locator("section").all_text_contents())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        dead = page.locator("tr", has_text="silent since").text_content()
        assert "40\xa0%" in dead
        assert dead.count("100\xa0%") == 1  # that of the span before


def test_the_csv_has_a_row_for_each_device_and_no_formula(report):
    dead, other = csv.DictReader(render(report, "csv").splitlines())
    assert (dead["node"], dead["status"], dead["availability"]) == ("dead", "silent", "0.4")
    assert (other["name"], other["sent"], other["delivery"]) == (f"'{NASTY}", "24000", "0.9")


def test_an_empty_report_has_every_form():
    report = Site().report()
    assert "No device was heard" in render(report, "html")
    assert render(report, "csv").startswith("node,name,group,")
