from tests.docs import settings_reference


def test_the_settings_reference_is_up_to_date():
    written = settings_reference.PAGE.read_text()
    assert written == settings_reference.page(), "run python -m tests.docs.settings_reference"
