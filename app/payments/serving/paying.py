"""Pay: the order's one active payment, whether it is new or not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from app.db import Tx
from app.ids import new_id
from app.money import Money
from app.payments.operations import first_charge
from app.payments.records import Payment, Status
from app.payments.sending.charging import charge_request
from app.payments.serving.exchange import Exchange, Recorded, Reply
from app.payments.serving.keys import Caller, UsedKey
from app.payments.transitions import create_payment
from app.refusals import Conflict
from app.runtime import Runtime


class OrderHasAnotherAmount(Conflict):
    pass


@dataclass(frozen=True, slots=True)
class Order:
    order_id: str
    amount: Money
    # The gateway's token. Without one, the customer pays on the gateway's hosted page.
    payment_method: str | None = None
    return_url: str | None = None
    capture: bool = True
    customer: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)


def pay(runtime: Runtime, caller: Caller, order: Order) -> Reply:
    runtime.gateway.check_amount(order.amount)
    return Exchange(runtime, caller, partial(_record, runtime.gateway.name, order), _answer).run()


def lock_order(tx: Tx, order_id: str) -> list[Payment]:
    """Also keeps out any other Pay, which row locks cannot do for an order that has no payment yet."""
    tx.lock(f"order:{order_id}")
    return tx.all(Payment, "SELECT * FROM lock_order(%(id)s)", id=order_id)


def insert_payment(
    tx: Tx, payment_id: str, gateway: str, order: Order, *, at: datetime, status: Status = "pending"
) -> Payment:
    payment = Payment(
        id=payment_id,
        origin="api",
        status=status,
        order_id=order.order_id,
        amount_minor=order.amount.minor,
        currency=order.amount.currency,
        gateway=gateway,
        customer=order.customer,
        created_at=at,
        captures_at_once=order.capture,
        payment_method=order.payment_method,
        return_url=order.return_url,
        metadata=dict(order.metadata),
    )
    return create_payment(
        tx, payment, f"{'Payment' if order.capture else 'Hold'} of {order.amount} requested"
    )


def _record(gateway: str, order: Order, tx: Tx) -> Recorded:
    holders = [payment for payment in lock_order(tx, order.order_id) if payment.holds_order]
    if not holders:
        payment = insert_payment(tx, new_id("pay", tx.now), gateway, order, at=tx.now)
        operation = first_charge(payment.id, payment.amount, tx.now)
        return Recorded(payment, operation, created=True, request=charge_request)
    holder = min(holders, key=lambda held: (held.amount != order.amount, held.standing == "duplicate"))
    if holder.amount != order.amount:
        raise OrderHasAnotherAmount(f"Order {order.order_id} has payment {holder.id} for {holder.amount}.")
    return Recorded(holder)


def _answer(_tx: Tx, payment: Payment, used: UsedKey) -> Reply:
    if not used.created:
        return Reply("found", payment.public())
    return Reply("accepted" if payment.status in ("pending", "unknown") else "created", payment.public())
