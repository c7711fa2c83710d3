"""Each loss against its formula, written out again here."""

import random
from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.language import parse_phrase
from engine.objective.loss import Objective
from engine.objective.terms import compile_rule


def mse(x, y):
    return ((x - y) ** 2).mean()


def norm(x):
    return (x**2).sum(-1) ** 0.5


def hinge(trained, safe, frozen, eta):
    return (norm(trained - safe) - eta * norm(trained - frozen)).clamp(min=0).mean()


def angle(x, y):
    return ((x * y).sum(-1) / norm(x) / norm(y)).abs().mean()


def esd(f, g):
    return f("", "c") - g * (f("c", "c") - f("", "c"))


def exaggerate(f, t, c, g):
    return mse(t(c, ""), f("", "") + g * (f(c, "") - f("", "")))


def write(f, t, a, g):
    return mse(t(a, "b"), f("", "b") + g * (f("b", "b") - f("", "b")))


def orthogonal(f, t, a, b):
    return angle(f(a, "") - f("", ""), t(b, "") - t("", ""))


def pin(f, t, p):
    return mse(t(p, p), f(p, p))


# `f` and `t` take a prompt and a context.
FORMULAS = {
    "c++": lambda f, t: exaggerate(f, t, "c", 3),
    "c++:guidance=1.5": lambda f, t: exaggerate(f, t, "c", 1.5),
    "c--": lambda f, t: mse(t("c", "c"), f("", "c")),
    "c--:guidance=2": lambda f, t: mse(t("c", "c"), esd(f, 2)),
    "c--:keep=k": lambda f, t: mse(t("c", "c"), esd(f, 0)) + pin(f, t, "k"),
    "c--:mode=ea:keep=k:guidance=1": lambda f, t: mse(t("c", "c"), esd(f, 1)) + pin(f, t, "k"),
    "c--:mode=gem:guidance=1": lambda f, t: hinge(t("c", "c"), esd(f, 1), f("c", "c"), 1),
    "c--:mode=gem:anchor=n:eta=0.5": lambda f, t: hinge(t("c", "c"), f("n", "c"), f("c", "c"), 0.5),
    "c--:mode=gem:keep=k": lambda f, t: hinge(t("c", "c"), esd(f, 0), f("c", "c"), 1) + pin(f, t, "k"),
    "a=b": lambda f, t: mse(t("a", "b"), f("b", "b")),
    "a=b:0.3:guidance=2": lambda f, t: 0.3 * write(f, t, "a", 2),
    "=b": lambda f, t: write(f, t, "", 1),
    "a#b": lambda f, t: mse(t("a", "b"), f("b", "b")),
    "#": lambda f, t: pin(f, t, ""),
    "a%b": lambda f, t: orthogonal(f, t, "a", "b"),
    "a%b:-2": lambda f, t: -2 * orthogonal(f, t, "a", "b"),
    "a~b:0.5": lambda f, t: exaggerate(f, t, "b", 3) + 2 * write(f, t, "a", 1) - 0.5 * orthogonal(f, t, "b", "a"),
}


def random_velocities(seed):
    @cache
    def velocity(prompt, context):
        generator = torch.Generator().manual_seed(random.Random(f"{seed}/{prompt}/{context}").getrandbits(32))
        return torch.randn(3, 5, generator=generator, dtype=torch.float64).requires_grad_()

    return velocity


def loss_of(phrase, f, t, angle_scale=1.0):
    rules = parse_phrase(phrase)
    objective = Objective([compile_rule(rule, angle_scale) for rule in rules], like=f("", ""))
    frozen = torch.stack([f(*row) for row in objective.frozen_rows])
    trained = torch.stack([t(*row) for row in objective.trained_rows])
    return sum(
        rule.alpha * loss
        for rule, loss in zip(rules, objective.losses(objective.targets(frozen), trained), strict=True)
    )


@pytest.mark.parametrize("phrase", FORMULAS)
@settings(max_examples=10)
@given(seed=st.integers())
def test_a_rule_has_the_loss_of_its_formula(phrase, seed):
    f, t = random_velocities(seed), random_velocities(seed + 1)
    torch.testing.assert_close(loss_of(phrase, f, t), FORMULAS[phrase](f, t))


@given(rules=st.lists(st.sampled_from(list(FORMULAS)), min_size=2, max_size=8), seed=st.integers())
def test_a_phrase_adds_up_its_rules_in_any_order(rules, seed):
    f, t = random_velocities(seed), random_velocities(seed + 1)
    torch.testing.assert_close(loss_of("|".join(rules), f, t), sum(FORMULAS[rule](f, t) for rule in rules))


def test_an_angle_trains_only_its_right_side_and_takes_a_scale():
    f, t = random_velocities(0), random_velocities(1)
    loss = loss_of("a%b", f, t, angle_scale=0.01)
    loss.backward()
    torch.testing.assert_close(loss, 0.01 * orthogonal(f, t, "a", "b"))
    assert t("b", "").grad.any()
    assert not t("", "").grad.any()


def test_the_hinge_has_a_finite_gradient_before_anything_has_moved():
    f = random_velocities(0)
    loss_of("c--:mode=gem", f, f).backward()
    assert f("c", "c").grad.isfinite().all()
    assert f("c", "c").grad.any()
