import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages.values import Measurements, number_in


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" +7 ", 7),
        ("−3,25°C", -3.25),
        (".5", 0.5),
        ("0,125", 0.125),
        ("07", 7),
        ("1.234", 1.234),
        ("1.234,5 kWh", 1234.5),
        ("1,234,567", 1234567),
        ("1 013 hPa", 1013),
        ("12 µg/m3", 12),
        ("9.8m/s²", 9.8),
        ("12dB", 12),
        ("21.5 deg C", 21.5),
        ("54 % RH", 54),
        ("1.5e-3", 0.0015),
        *[(text, None) for text in ("", "NaN", "ON", "v1.2", "10.0.0.7", "2027-01-15", "10:30")],
        *[
            (text, None)
            for text in ("0x1F", "2CF7F1", "12AB", "004217", "866425031234567", "1,2,3")
        ],
    ],
)
def test_what_text_is_a_number(text, number):
    assert number_in(text) == number


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    hundredths=st.integers(-(10**9), 10**9),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    unit=st.sampled_from(["", "V", " mV", "%", " °C", " m³", "ppm"]),
)
def test_a_number_is_read_back_however_it_is_formatted(hundredths, marks, unit):
    text = f"{hundredths / 100:,.2f}".translate(dict(zip(b",.", marks, strict=True)))
    assert number_in(text + unit) == hundredths / 100


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ({"hardwareVersion": "1.0", "sensorId": "17", "humid": "17"}, {"humid": 17}),
        ({"probes": [4.5, "5"]}, {"probes.0": 4.5, "probes.1": 5}),
        ({"payload": [{"name": "t", "value": 4}]}, {"payload.t": 4}),
        ([{"field": "T", "value": 4}, {"field": "RH", "value": 50}], {"T": 4, "RH": 50}),
        ({"bytes": [1, 2], "fft": [0] * 99}, {}),
        ({"m": [[{"measurementId": "4097", "type": "Air", "measurementValue": 3}]]}, {"m.4097": 3}),
        ({"m": [{"type": "status", "battery": 90}]}, {"m.status.battery": 90}),
        ([{"n": "t", "v": 1, "u": "Cel"}, {"n": "t", "v": 2}], {"t": 1, "t.1": 2}),
        ([{"type": "t", "channel": c, "value": c} for c in (3, 1)], {"t.3": 3, "t.1": 1}),
        ({"rooms": [{"t": 1}, {"t": 2}]}, {"rooms.t": 1, "rooms.1.t": 2}),
    ],
)
def test_each_measurement_gets_a_name_of_its_own(content, values):
    assert Measurements(content).values == values


@pytest.mark.parametrize("stamp", [0, 1.9e9, "never"])
def test_an_item_with_a_wrong_clock_belongs_to_its_message(stamp):
    found = Measurements({"log": [{"time": stamp, "t": 4}]}, time=1.8e9)
    assert (found.values, found.earlier) == ({"log.t": 4}, {})
