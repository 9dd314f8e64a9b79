"""A user's own rules for how customers choose and how reputations form."""

from collections.abc import Callable
from typing import Any

from competing_bandits_env.checks import check_number
from competing_bandits_env.market.choice import draw_index
from competing_bandits_env.market.draws import bits_at, uniform_at
from competing_bandits_env.market.state import (
    IN_CHOICE_RULE,
    IN_REPUTATION_RULE,
    RULE_KEY,
    BadAnswerError,
    Firm,
    Game,
)
from competing_bandits_env.native.compiler import inline, unsigned
from competing_bandits_env.native.views import View, structure
from competing_bandits_env.usercode.compiling import CompiledUserFunction
from competing_bandits_env.usercode.functions import Memory, decorator

_SHOWN = ("reputations", "open", "previous", "round", "n_firms", "loyalty")
MARKET = View("market", Game, {name: name for name in _SHOWN} | {"memory": "choice_memory"}, "choice_params")
REVIEW = View(
    "review",
    Firm,
    {"reward": "last_reward", "round": "last_round_served", "memory": "review_memory"},
    "review_params",
)


@inline
def _next_draw(game: Game) -> float:
    """A customer's first two draws are those of the built-in rules, so a rule can restate one exactly."""
    game.draws += 1
    if game.draws <= 2:
        return uniform_at(game.choice_key, draw_index(game) + game.draws - 1)
    return uniform_at(bits_at(bits_at(game.game_key, RULE_KEY), draw_index(game)), game.draws)


@MARKET.method("random")
def _random(market):  # type: ignore[no-untyped-def]
    return lambda market: _next_draw(structure(market))


class CustomRule(CompiledUserFunction):
    allowed: str  # what it must return
    initial = 0.0

    def address(self) -> int:
        return self.compile().address

    def parameters(self, config: Any) -> list[float]:
        return self.option_values()

    def failure(self, error: Exception, answer: float) -> Exception:
        """The error to show for one that came out of the compiled function, which knew no name."""
        if isinstance(error, BadAnswerError):
            return ValueError(f"The {self.kind} {str(self)!r} must return {self.allowed}; got {answer:g}.")
        error.args = (f"{error} (in the {self.kind} {str(self)!r})",)
        return error


class ChoiceRule(CustomRule):
    kind, arguments, view, whole_answer = "choice rule", ("market",), MARKET, True
    allowed = "a firm that exists and has entered"

    def entry_point(self, call: Any) -> Callable[[Game], int]:
        def choose(game: Game) -> int:
            game.busy, game.draws = IN_CHOICE_RULE, 0
            firm = call(game)
            if not (0 <= firm < game.n_firms and game.open[unsigned(firm)]):
                game.answer = firm
                raise BadAnswerError
            game.busy = 0
            return firm

        return choose


class ReputationRule(CustomRule):
    kind, arguments, view, whole_answer = "reputation rule", ("review",), REVIEW, False
    allowed, returns_float = "a number from 0 to 1", True

    def __init__(self, function: Any, memory: Memory = 0, initial: float = 0.0) -> None:
        super().__init__(function, memory)
        self.initial = check_number("initial", initial, 0, 1)

    def made_of(self) -> list[Any]:
        return [*super().made_of(), self.initial]

    def entry_point(self, call: Any) -> Callable[[Firm], float]:
        def review(firm: Firm) -> float:
            firm.busy = IN_REPUTATION_RULE
            reputation = call(firm)
            if not 0 <= reputation <= 1:
                firm.answer = reputation
                raise BadAnswerError
            firm.busy = 0
            return reputation

        return review


def choice_rule(function: Callable[..., int] | None = None, *, memory: Memory = 0) -> Any:
    """Make a value for the `choice` setting from a function (market) -> firm that Numba can compile.

    It is called for each competition customer. `market` has the firms' `reputations`; `open`, which is True
    for those that have entered; `previous`, the last such customer's firm or -1; `round`, counted through all
    phases; `n_firms`; the setting `loyalty`; `random()`; and `memory`. Further parameters are options.

    Args:
        memory: How many floats `market.memory` has, or a function from a `MarketConfig` to that number. They
            are zero at the start of a game.
    """
    return decorator(ChoiceRule, function, memory=memory)


def reputation_rule(
    function: Callable[..., float] | None = None, *, memory: Memory = 0, initial: float = 0.0
) -> Any:
    """Make a value for `reputation` from a function (review) -> reputation that Numba can compile.

    It is called for each review, and returns a number from 0 to 1. `review` has the `reward`, the `round`,
    and the firm's own `memory`. Further parameters are options.

    Args:
        memory: As for `choice_rule`. It is zero again after `incumbent_keeps="data"`.
        initial: The reputation of a firm with no reviews.
    """
    return decorator(ReputationRule, function, memory=memory, initial=initial)
