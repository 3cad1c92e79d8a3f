"""Support's daily work, in a real browser."""

from playwright.sync_api import expect

from app import payments, preferences
from app.money import Money


def test_support_answers_a_customer_and_refunds_part_of_their_payment(
    browser, paying_runtime, simulator, books
):
    paying_runtime.db.run(lambda tx: preferences.change(tx, refund_limits_minor={"USD": 5_000}))
    simulator.faults.next("confirm", "lost_reply")
    simulator.faults.next("get_intent", "bad_gateway", times=5)
    order = payments.Order(
        order_id="101",
        amount=Money.of("100.00 USD"),
        payment_method="pm_card_visa",
        customer="an@example.com",
    )
    payments.pay(paying_runtime, payments.Caller(client="api:checkout", key="k", fingerprint="f"), order)
    simulator.faults.stop()

    page = browser.sign_in("support")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("searchbox").fill("  An@example.com ")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Copy for the customer").click()
    assert page.evaluate("navigator.clipboard.readText()") == (
        "We are still confirming your payment of 100.00 USD. Please do not pay again for now."
    )

    page.get_by_role("button", name="Check now").click()
    expect(page.locator("#answers")).to_contain_text("We received your payment of 100.00 USD")
    page.get_by_label("Add a note").fill("One mug arrived broken.")
    page.get_by_role("button", name="Save note").click()
    expect(page.locator(".timeline")).to_contain_text("One mug arrived broken.")

    page.get_by_role("link", name="Refund", exact=True).click()
    page.get_by_label("Amount").fill("30")
    page.get_by_label("Reason").fill("Broken mug")
    page.get_by_role("button", name="Review refund").click()
    page.get_by_role("button", name="Confirm").click()

    expect(page.locator("#answers")).to_contain_text("We refunded 30.00 USD")
    assert books.balances() == {
        "gateway_receivable": "70.00 USD",
        "sales": "100.00 USD",
        "refunds": "30.00 USD",
    }
