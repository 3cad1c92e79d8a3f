"""What every page does in a real browser."""

import pytest
from playwright.sync_api import expect

from app import tickets
from app.money import Money
from tests.support.browser import NARROW


def test_the_keyboard_works_a_list_and_finds_the_search_box(browser, sales):
    sales.capture("10.00 USD", at="2026-11-01 10:00")
    sales.capture("20.00 USD", at="2026-11-02 10:00")
    page = browser.sign_in("support")
    page.keyboard.type("gp")
    page.wait_for_url("**/payments")
    page.keyboard.type("jj\n")
    page.wait_for_url("**/payments/p1")

    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("/ o2 \n")
    page.wait_for_url("**/payments/p2")


def test_filters_are_chips_that_live_in_the_address(browser, sales):
    sales.capture("10.00 USD", card_last4="4242")
    sales.attempt("20.00 USD", card_last4="4242")
    sales.attempt("30.00 USD")
    page = browser.sign_in("support")
    page.goto("/payments")
    page.locator("#filter-status summary").click()
    page.get_by_role("link", name="Failed").click()
    page.locator("#filter-card summary").click()
    page.get_by_role("textbox", name="Last four digits").fill("4242")
    page.keyboard.press("Enter")

    page.wait_for_url("**/payments?status=failed&card=4242")
    expect(page.locator("[data-row]")).to_have_count(1)
    page.get_by_label("Remove the filter Status").click()
    expect(page.locator("[data-row]")).to_have_count(2)


@pytest.fixture
def live_payment(browser, sales, superuser):
    sales.attempt("20.00 USD", origin="api", status="unknown")
    superuser.execute(
        """
        INSERT INTO operation (payment_id, kind, state, amount_minor, currency, created_at, next_check_at)
        VALUES ('p1', 'charge', 'unknown', 2000, 'USD', now(), now())
        """
    )
    page = browser.sign_in("support")
    page.goto("/payments/p1")
    return page


def test_a_refresh_keeps_focus_typing_and_selection(browser, live_payment, db):
    page = live_payment
    page.get_by_label("Add a note").fill("Half a sent")
    db.run(lambda tx: tickets.open_ticket(tx, "stuck_unknown", "p1", Money(1, "USD"), payment_id="p1"))
    browser.refresh()
    expect(page.get_by_text("Ticket 1 opened")).to_be_visible()
    page.keyboard.type("ence")

    page.locator(".for-customer p").select_text()
    browser.refresh()
    assert "still confirming" in page.evaluate("String(getSelection())")
    expect(page.get_by_label("Add a note")).to_have_value("Half a sentence")


def test_stale_figures_never_look_live(browser, live_payment):
    page = live_payment
    page.context.set_offline(True)
    browser.refresh()
    expect(page.get_by_text("Trueup is not answering.")).to_be_visible()
    expect(page.locator("#pulse")).to_be_hidden()

    page.context.set_offline(False)
    browser.refresh()
    expect(page.locator("#pulse")).to_be_visible()

    page.context.clear_cookies()
    browser.refresh()
    expect(page.get_by_text("Your session has ended.")).to_be_visible()
    expect(page.locator("#pulse")).to_be_hidden()
    browser.errors.clear()


def test_a_confirmation_can_be_declined(browser, user_with_role):
    user_with_role("ops")
    page = browser.sign_in("admin")
    page.goto("/users/1")
    page.get_by_role("button", name="Disable").click()
    page.get_by_role("button", name="Cancel").click()
    page.reload()

    page.get_by_role("button", name="Disable").click()
    browser.confirm()
    expect(page.get_by_role("button", name="Enable")).to_be_visible()


def test_only_a_confirmation_that_destroys_something_is_red(browser):
    page = browser.sign_in("admin")
    page.goto("/keys/new")
    page.get_by_label("Client").fill("checkout")
    page.get_by_role("button", name="Add key").click()
    page.get_by_role("link", name="Done").click()
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#confirmation .danger")).to_have_text("Revoke")

    page.goto("/users/1")
    page.get_by_role("button", name="Disable").click()
    expect(page.locator("#confirmation .danger")).to_have_count(0)


def test_the_sidebar_shows_the_current_page_and_is_a_menu_where_lists_need_its_room(browser):
    page = browser.sign_in("admin")
    settings = page.locator("#sidebar").get_by_role("link", name="Settings")
    page.set_viewport_size({"width": 1280, "height": 600})
    page.goto("/settings")
    expect(settings).to_be_in_viewport()

    for size in ({"width": 1024, "height": 768}, NARROW):
        page.set_viewport_size(size)
        expect(settings).to_be_hidden()
        page.get_by_label("Menu", exact=True).click()
        expect(settings).to_be_visible()
        page.get_by_label("Close the menu").click()
        expect(settings).to_be_hidden()


def test_a_phone_shows_these_tables_whole(browser, november, close):
    close("2026-11")
    page = browser.sign_in("admin")
    page.set_viewport_size(NARROW)
    for address in ("/", "/audit", "/periods", "/periods/2026-11", "/periods/2026-12"):
        page.goto(address)
        cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.ariaLabel)"
        assert page.locator(".scroll").evaluate_all(cut) == [], address


def test_the_first_visit_suggests_the_browsers_time_zone(browser):
    page = browser.sign_in("finance")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Ho_Chi_Minh"})
    page.goto("/")
    page.get_by_role("link", name="Choose time zone").click()
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Ho_Chi_Minh")

    page.get_by_role("button", name="Use this time zone").click()
    expect(page.get_by_text("Days are counted in Asia/Ho_Chi_Minh.")).to_be_visible()
