"""Finding things on the page as a user would."""

import csv

from playwright.sync_api import expect


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))


def figure(page, label):
    labelled = page.locator(".label").get_by_text(label, exact=True)
    return page.locator(".figure").filter(has=labelled).locator("strong")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def mark(page, node):
    return page.locator(f'[data-node="{node}"] .mark')


def centre(locator):
    expect(locator).to_be_visible()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def pixel(ground, across, up):
    """The point at these shares of a rectangle on the map, from its lower left corner."""
    expect(ground).to_be_visible()
    box = ground.bounding_box()
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def open_simulation(page, demo, node=None):
    page.goto(demo.address("demo"))
    expect(page.locator(".area")).to_be_visible()
    if node:
        page.mouse.click(*centre(mark(page, node)))


def column(within, number):
    return within.locator(f"tbody td:nth-child({number})")


def tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def fact(page, term):
    """Of the node that is selected on the map."""
    return page.locator(f".inspector dt:text-is('{term}') + dd")


def downloaded(page, within):
    """The rows of a list's CSV file."""
    with page.expect_download() as saved:
        press(within, "Download CSV")
    return list(csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines()))


def traces(chart):
    """What plotly has drawn, by name, and the names of its shaded spans."""
    plot = chart.locator(".js-plotly-plot")
    expect(plot.locator(".trace").first).to_be_attached()
    drawn = plot.evaluate("plot => plot.data.map(({name, y}) => [name, y])")
    return dict(drawn), plot.evaluate("plot => (plot.layout.shapes ?? []).map(({name}) => name)")


def assert_every_view_fits(phone, demo, site, sender, receiver):
    views = {
        (): ".node",
        ("nodes",): ".meter",
        ("nodes", sender): ".trace",
        ("gateways",): "table",
        ("nodes", receiver): ".trace",
        ("alerts",): "text=Plan maintenance",
        ("links",): "table",
        ("links", sender, receiver): ".trace",
        ("report",): "iframe[srcdoc]",
        ("system",): "table",
    }
    overflow = """() => [document.documentElement, ...document.querySelectorAll(".scroller")]
        .some(each => each.scrollWidth > Math.min(360, each.clientWidth + 1))"""
    for levels, content in views.items():
        phone.goto(demo.address(site, *levels))
        expect(phone.locator(content).first).to_be_attached()
        assert not phone.evaluate(overflow), levels
