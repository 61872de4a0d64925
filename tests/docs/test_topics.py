from tests.docs.topics_page import PAGE, render


def test_the_page_of_topics_is_current():
    assert PAGE.read_text() == render(), "run: python -m tests.docs.topics_page"
