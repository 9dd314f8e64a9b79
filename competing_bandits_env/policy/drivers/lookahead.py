"""Asking a batched policy about many rounds in one call, while a few games hold up a step.

Each such game plays on with guessed arms, noting what the firm would see, and is then put back. One call
answers all those states. A game takes the answers up to the first wrong guess, since until then the states
were real. So guesses change only the number of calls.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from competing_bandits_env.market import engine
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import Firm
from competing_bandits_env.native.table import Table
from competing_bandits_env.policy.base import BatchPolicy
from competing_bandits_env.policy.drivers import speculation
from competing_bandits_env.policy.drivers.batch import BatchDriver, Rows
from competing_bandits_env.policy.drivers.speculation import MAX_STATES, Block, Speculation
from competing_bandits_env.policy.views import FirmColumns

_MAX_GAMES = 128  # with more, a call's own cost is small beside that of its rows
_MAX_GAME_BYTES = 2**15  # a larger game takes longer to save than a call does
_CREDIT, _REST = 32.0, 512  # after about so many calls that gain nothing, it stops for so many


def can_look_ahead(policy: Any, configs: Sequence[MarketConfig], game_bytes: int) -> bool:
    """Whether a policy keeps no trace of being asked about a state that never comes."""
    if not isinstance(policy, BatchPolicy) or game_bytes > _MAX_GAME_BYTES:
        return False
    return policy.probed and not (policy.every_round or any(map(policy.memory_size, configs)))


class Lookahead:
    """Stands in for a policy's driver. It holds addresses, so it is never copied."""

    def __init__(
        self, driver: BatchDriver, config: MarketConfig, batch: Table, games: Table, firms: Table
    ) -> None:
        self._driver, self._credit, self._rest = driver, _CREDIT, 0.0
        states = Table(Firm, MAX_STATES)
        states["n_arms"][:] = config.n_arms
        states.allocate(
            pulls=config.n_arms,
            successes=config.n_arms,
            observation=observation_size(config, driver.policy.observation),
        )
        self._asker = BatchDriver(driver.policy)
        self._asker.bind(config, FirmColumns(states, games))

        arrays = [each for table in (games, firms) for each in table.arrays() if each.size]
        blocks = Table(Block, len(arrays))
        self._saved = [np.zeros(each[:1].nbytes, np.uint8) for each in arrays]
        for name, held in (("games", arrays), ("saved", self._saved)):
            blocks.rows[name] = [(each.ctypes.data, each.nbytes) for each in held]

        self._work = work = Table(Speculation, 1)
        work["batch"][:], work["run"][:] = batch.address, engine.run.address
        work.allocate(asked=config.n_firms, plans=len(games.rows), guesses=MAX_STATES, answers=MAX_STATES)
        work.link("blocks", blocks)
        work.link("states", states)
        self._address, self._answers = work.address, work["answers"][0]
        self._rows, self._no_memory = np.arange(MAX_STATES), np.empty((MAX_STATES, 0))

    def act(self, rows: Rows) -> None:
        """Play these firms' games on, and set the action of a firm in each."""
        self._rest -= 1
        if self._rest > 0 or len(rows) > _MAX_GAMES or not self._answer_ahead(rows):
            return self._driver.act(rows)
        score = speculation.take_answers.call(self._address, rows)
        self._credit = min(self._credit + score / len(rows), _CREDIT)
        if self._credit < 0:  # it changes its arm too often, as UCB does
            self._credit, self._rest = _CREDIT, _REST

    def _answer_ahead(self, rows: Rows) -> bool:
        """An error may come from a state that no game reaches. If it does not, the driver will meet it."""
        self._rest = math.inf
        try:
            count = speculation.note_states.call(self._address, rows)
        except Exception:
            speculation.put_back.call(self._address)
            return False
        with contextlib.suppress(Exception):
            self._answers[:count], _ = self._asker.ask(self._rows[:count], self._no_memory[:count])
            self._rest = 0
        return self._rest == 0
