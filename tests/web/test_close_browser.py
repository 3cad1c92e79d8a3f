"""A month's end in Chromium, by two people."""

from playwright.sync_api import expect

from tests.support.signatures import APPROVER, REQUESTER


def fill_line(page, number, account, **amounts):
    line = page.get_by_role("group", name="Line", exact=True).nth(number - 1)
    line.get_by_label("Account").select_option(label=account)
    for side, typed in amounts.items():
        line.get_by_label(side.capitalize()).fill(typed)


def request_approval(page, reason):
    page.get_by_label("Reason").fill(reason)
    page.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Request approval").click()
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def approve(browser, title):
    page = browser.sign_in("finance", APPROVER)
    page.goto("/approvals")
    page.get_by_role("link", name=title).click()
    page.get_by_role("button", name="Approve").click()
    browser.confirm()
    expect(page.get_by_text(f"Approved: {title}")).to_be_visible()
    return page


def test_two_users_correct_a_journal_close_the_month_and_download_the_pack(
    november, books, browser, user_with_role
):
    user_with_role("finance", APPROVER)
    page = browser.sign_in("finance", REQUESTER)
    page.goto("/journals/new")
    fill_line(page, 1, "Gateway fees", debit="120")
    fill_line(page, 2, "Bank cash", credit="125")
    expect(page.locator("#difference")).to_contain_text("Credits exceed debits by 5.00 USD")
    page.get_by_role("button", name="Add line").click()
    fill_line(page, 3, "Write-offs", debit="5")
    expect(page.locator("#difference")).to_contain_text("Balanced at 125.00 USD")
    page.get_by_label("Date").fill("2026-11-30")
    request_approval(page, "The bank’s November charges")
    wrong = approve(browser, "Post a journal of 125.00 USD").locator('main a[href^="/journals/"]')

    journal_url = wrong.get_attribute("href")
    browser.sign_in("finance", REQUESTER).goto(journal_url)
    page.get_by_role("link", name="Reverse and correct").click()
    fill_line(page, 1, "Gateway fees", debit="12")
    fill_line(page, 2, "Bank cash", credit="17")
    request_approval(page, "One zero too many")
    approve(browser, f"Reverse and correct journal {journal_url.rpartition('/')[2]}")
    assert books.balances()["gateway_fees"] == "17.00 USD"

    page.goto("/periods")
    page.get_by_role("link", name="November 2026").click()
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Tick selected").click()
    expect(page.get_by_text("1 of 1 ticked")).to_be_visible()
    page.get_by_label("Closing balance at stripe in USD").fill("48.00")
    page.get_by_role("button", name="Save balances").click()
    expect(page.get_by_text("Everything is in order")).to_be_visible()
    page.get_by_role("button", name="Close month").click()
    browser.confirm()
    expect(page.get_by_text("Sealed", exact=True)).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("link", name="Month-end pack").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")
