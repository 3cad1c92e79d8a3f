import pytest

from app.cards import holds_card_number


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424242",
        "Paid with 5555-5555-5555-4444.",
        "In 2026 4242 4242 4242 4242 123",
        "amex:3782 822463 10005",
        "36227206271667",
        "9704000000000018",
    ],
)
def test_a_card_number_is_found_in_text(text):
    assert holds_card_number(text)


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424241",
        "ref_4242424242424242",
        "https://shop.example.com/orders/4242424242424242",
        "00000000-4242-4242-4242-424200000000",
        "+84 912 345 678",
        "20261231054206",
        "1798695726000009",
    ],
)
def test_other_long_numbers_are_left_alone(text):
    assert not holds_card_number(text)
