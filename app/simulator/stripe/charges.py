"""Charges: one for each attempt on an intent."""

from app.simulator.stripe.account import Account, Json, Part
from app.simulator.stripe.balance import Balance
from app.simulator.stripe.disputes import Disputes
from app.simulator.stripe.methods import METHODS, Decline

# With the default capture method, a charge names its balance transaction only some time after it succeeds.
ASYNC_CAPTURE_S = 600


class Charges(Part):
    def __init__(self, account: Account, balance: Balance, disputes: Disputes) -> None:
        super().__init__(account)
        self._balance = balance
        self._disputes = disputes

    def attempt(self, intent: Json) -> Json:
        method = METHODS[intent["payment_method"]]
        charge = self.account.add(
            "charge",
            "ch" if method.kind == "card" else "py",
            amount=intent["amount"],
            amount_captured=0,
            amount_refunded=0,
            currency=intent["currency"],
            status="pending",
            paid=False,
            captured=False,
            refunded=False,
            disputed=False,
            balance_transaction=None,
            description=intent["description"],
            metadata=dict(intent["metadata"]),
            payment_intent=intent["id"],
            payment_method=intent["payment_method"],
            payment_method_details={
                "type": method.kind,
                method.kind: {"brand": method.brand, "last4": method.last4},
            },
        )
        intent["latest_charge"] = charge["id"]
        return charge

    def fail(self, charge: Json, decline: Decline) -> None:
        charge.update(status="failed", failure_code=decline.code, failure_message=decline.message)

    def hold(self, charge: Json) -> None:
        charge.update(status="succeeded", paid=True)
        expires_at = int(self.account.time + self.account.terms.hold_s)
        charge["payment_method_details"]["card"]["capture_before"] = expires_at

    def capture(self, charge: Json, units: int, capture_method: str) -> None:
        terms, quirk = self.account.terms, METHODS[charge["payment_method"]].quirk
        charge.update(status="succeeded", paid=True, captured=True, amount_captured=units)
        wait_s = 0 if quirk == "available_at_once" else terms.available_after_s
        line = self._balance.book("charge", units, charge["currency"], charge["id"], wait_s=wait_s)
        line["description"] = charge["description"]
        if capture_method == "automatic_async":
            self.account.after(ASYNC_CAPTURE_S, lambda: self._name_line(charge, line))
        else:
            charge["balance_transaction"] = line["id"]
        if quirk == "disputed":
            self.account.after(terms.bank_delay_s, lambda: self._disputes.open(charge["id"]))

    def _name_line(self, charge: Json, line: Json) -> None:
        charge["balance_transaction"] = line["id"]
        self.account.announce("charge.updated", charge)
