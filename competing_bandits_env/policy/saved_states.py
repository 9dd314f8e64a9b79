"""A batch of games as bytes, for tree search and for checkpoints in mid-game.

A state is a prefix, a header in JSON that describes the market, the caller's notes in JSON, the games'
records, and a CRC-32 of all that. Compiled code trusts a record, so the whole is checked before any is used.
"""

import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from competing_bandits_env.checks import refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.layout import RecordLayout, Records
from competing_bandits_env.policy.base import BasePolicy, CompiledPolicy, Policy
from competing_bandits_env.policy.fingerprint import describe_market, fingerprint
from competing_bandits_env.policy.games import Games
from competing_bandits_env.usercode.functions import UserFunction

#: Raise this whenever a record's layout or the meaning of a policy's memory changes.
FORMAT_VERSION = 1
_MAGIC = b"competing bandits state\n"
_PREFIX = struct.Struct(
    f"<{len(_MAGIC)}sIQQ"
)  # then the version, and the lengths of the header and the notes
_CHECKSUM = struct.Struct("<I")


def save(games: Games, notes: Any = None) -> bytes:
    header, written = _header(games), b"" if notes is None else json.dumps(notes).encode()
    start = _PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header), len(written)) + header + written
    records = games.records.data
    return b"".join([start, records.data, _CHECKSUM.pack(zlib.crc32(records.data, zlib.crc32(start)))])


def restore(games: Games, state: Any) -> Any:
    """Put a state's games in place, and return its notes. If it is refused, nothing has changed."""
    own_header, (header, notes, data) = _header(games), _parts(state)
    if header == own_header:
        games.records.data.reshape(-1)[:] = data
    else:
        games.replace_records(*_adopted(games, json.loads(header), data))
    return json.loads(notes) if notes else None


def _parts(state: Any) -> tuple[bytes, bytes, Any]:
    if not isinstance(state, bytes) or not state.startswith(_MAGIC):
        raise refusal("state", state, "the bytes that get_state() returned")
    body = memoryview(state)[: -_CHECKSUM.size]
    if len(body) < _PREFIX.size or _CHECKSUM.pack(zlib.crc32(body)) != state[len(body) :]:
        raise ValueError("This state is damaged: its checksum does not match. Nothing was changed.")
    _, version, header_size, notes_size = _PREFIX.unpack_from(state)
    if version != FORMAT_VERSION:
        raise ValueError(f"This state is in format {version}, from a later release. Upgrade the package.")
    notes_start = _PREFIX.size + header_size
    records = np.frombuffer(body[notes_start + notes_size :], np.uint8)
    return state[_PREFIX.size : notes_start], state[notes_start : notes_start + notes_size], records


def _header(games: Games) -> bytes:
    if games.saved_header is None:
        first = games.settings["first_market"]
        header = {
            "market": _describe(games),
            "earlier": [describe_market(config) for config in games.configs[:first]],
            "lengths": games.records.layout.lengths,
        }
        games.saved_header = json.dumps(header, separators=(",", ":")).encode()
    return games.saved_header


def _describe(games: Games) -> dict[str, Any]:
    """All that must be alike in two environments for one to go on with the other's games."""
    settings, learner = games.settings, games.learner
    pools = [[list(map(_identity, pool)), pool.weights] for pool in games.pools]
    return _settings_in(games.configs[settings["first_market"] :]) | {
        "the number of copies": games.n_slots,
        "the kind of environment": [games.n_learners, learner.multi_agent],
        "rivals": fingerprint([pools, settings["pools"]]),  # with the numbers that records know them by
        "observation": learner.observation,
        "view": learner.step_options.view,
        "stride": learner.step_options.stride,
        "reward": settings["reward"],
        "max_cycles": settings["last_round"],
        "max_episode_steps": settings["max_steps"],
        "render_mode": bool(games.records.layout.lengths["trace_reward"]),
    }


def _settings_in(configs: Sequence[MarketConfig]) -> dict[str, Any]:
    """A setting that is drawn for each episode is described by a hash of its values."""
    described = [describe_market(config) for config in configs]
    columns = {name: [each.get(name) for each in described] for name in sorted(set().union(*described))}
    return {
        name: values[0] if values.count(values[0]) == len(values) else fingerprint(values)
        for name, values in columns.items()
    }


def _identity(policy: BasePolicy) -> Any:
    if isinstance(policy, Policy) or policy.shared:
        raise ValueError(
            f"The rival {policy.label!r} keeps its state in a Python object, which a saved state cannot "
            "hold. Copy the environment with copy.deepcopy instead, or make the rival compiled or @batched."
        )
    # A network may go on learning between two states. Its memory means the same whatever its weights are.
    if isinstance(policy, CompiledPolicy | UserFunction):
        return policy
    return [type(policy), policy.label, policy.step_options, getattr(policy, "every_round", False)]


def _adopted(games: Games, header: dict[str, Any], data: Any) -> tuple[Records, list[MarketConfig]]:
    """The records of a state whose games began before a change of settings, and those earlier markets."""
    ours, theirs = json.loads(_header(games))["market"], header["market"]
    if differing := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise ValueError(
            f"This state is from another market, which differs in: {', '.join(differing)}. "
            "Nothing was changed."
        )
    # A state holds only a hash of a user's rule or instance, so the environment must still have it.
    known = {fingerprint(v): v for config in games.configs for v in config.to_dict().values() if callable(v)}
    try:
        earlier = [
            MarketConfig(**{name: known.get(v, v) if isinstance(v, str) else v for name, v in each.items()})
            for each in header["earlier"]
        ]
    except ValueError:
        raise ValueError(
            "A game in this state began under a rule or an instance that this environment does not have."
        ) from None
    records = Records(RecordLayout(games.config.n_firms, header["lengths"]), games.n_slots)
    records.data.reshape(-1)[:] = data
    return records, earlier
