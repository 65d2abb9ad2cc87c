"""A real session in two repositories, whose scripted agents between them reach most of what the page can show."""

import json
import sys
from pathlib import Path

from paw.state.model import agent_id
from tests.world import wait_for

CART = '''\
"""What a customer pays."""

from dataclasses import dataclass

SHIPPING_CENTS = 500


@dataclass
class Item:
    name: str
    cents: int
    quantity: int = 1


def subtotal(items):
    return sum(item.cents * item.quantity for item in items)


def total(items):
    """Return the price of a cart, in cents."""
    goods = subtotal(items)
    return goods + SHIPPING_CENTS
'''
WITH_COUPONS = (
    CART.replace("dataclass\n\nSHIP", "dataclass\n\nfrom shop import coupons\n\nSHIP")
    .replace("def total(items):", "def total(items, code=None):")
    .replace("of a cart, in", "of a cart after its coupon, in")
    .replace("goods = subtotal(items)", "goods = coupons.apply(code, subtotal(items))")
)
COUPONS = '''\
"""Coupon codes, each worth a share of the goods."""

PERCENT_OFF = {"WELCOME": 10, "SPRING": 15}


def apply(code, cents):
    percent = PERCENT_OFF.get(code, 0)
    return cents - cents * percent // 100
'''
COUPON_TEST = 'from shop import coupons\n\n\ndef test_welcome():\n    assert coupons.apply("WELCOME", 2000) == 1800\n'
FREE_SHIPPING = CART.replace(
    "    return goods + SH", "    if goods >= 5000:\n        return goods\n    return goods + SH"
)
DONE = [["commit", "Do the task"], ["done"]]

# By repository and branch: the task, and the steps.
PLAYS = {
    "shop": {
        "feat/stripe": (
            "Take card payments through Stripe.",
            [["say", "The official client handles retries, so I will use it."], ["dialog", "pip install stripe"]],
        ),
        "feat/coupons": (
            "Let a customer enter a coupon code at checkout.",
            [
                ["say", "The discount belongs in total(), before shipping is added."],
                ["write", "shop/coupons.py", COUPONS],
                ["write", "shop/cart.py", WITH_COUPONS],
                ["write", "tests/test_coupons.py", COUPON_TEST],
                *DONE,
                ["say", "Coupons now come off the goods, before shipping. An unknown code changes nothing."],
            ],
        ),
        "feat/free-shipping": (
            "Ship orders of $50 or more for free.",
            [["write", "shop/cart.py", FREE_SHIPPING], ["note", "Adding tests for the threshold"], ["work on"]],
        ),
        "fix/rounding": (
            "Prices are a cent off on invoices.",
            [["write", "shop/money.py", "def cents(x):\n    return round(x * 100\n"], *DONE, ["say", "Rounded once."]],
        ),
        "feat/receipts": (
            "Mail a receipt after each payment.",
            [["say", "I need the payment's id first."], ["blocked", "the Payment type", "feat/stripe"]],
        ),
    },
    "handbook": {
        "docs/returns": (
            "Describe how returns work.",
            [["say", "The policy and the code disagree."], ["question", "Is the return window 14 days or 30?"]],
        ),
        "docs/install": (
            "Bring the install guide up to date.",
            [["write", "install.md", "# Install\n"], *DONE, ["say", "The guide now covers Python 3.14."]],
        ),
        "docs/search": (
            "Add search to the handbook.",
            [["say", "I will build the index when the site is built."], ["note", "Building the index"], ["work on"]],
        ),
    },
}


def build(world):
    """Start the sessions, and wait until every agent has played its part."""
    world.program("claude", f'exec {sys.executable} -IS {Path(__file__).with_name("actor.py")} "$@"')
    world.configure(f'[supervisor]\ntest_command = "{sys.executable} -m compileall -q ."')
    world.commit({"shop/cart.py": CART, ".gitignore": "__pycache__/\n"})
    handbook = world.make_repo("handbook")
    for repo in (world.repo, handbook):
        for branch, (task, steps) in PLAYS[repo.name].items():
            (world.records / f"{repo.name}-{agent_id(branch)}.json").write_text(json.dumps(steps))
            world.paw("add", branch, "--cli", "claude", "-p", task, cwd=repo)
    world.paw("add", "feat/gift-cards", "--cli", "claude", "--after", "feat/coupons", "-p", "Sell gift cards.")

    def agents(repo):
        return {one["branch"]: one for one in world.json("list", cwd=repo)["agents"]}

    def is_played():
        shop = agents(world.repo)
        finished = [shop["feat/coupons"], shop["fix/rounding"], agents(handbook)["docs/install"]]
        return shop["feat/coupons"]["conflicts"] and all(one["done"] and one["last_reply"] for one in finished)

    wait_for(is_played, 120, lambda: world.paw("list", "--all-repos").stdout)
    world.paw("verify", "feat/coupons", "fix/rounding", code=1)
    world.paw("verify", "docs/install", cwd=handbook)
    world.paw("review", "docs/install", "--approve", cwd=handbook)
