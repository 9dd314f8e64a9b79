"""The policies of a study. Each is built once, however often it is named."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

from competing_bandits_env.checks import blaming, check_names, refusal
from competing_bandits_env.policy import BasePolicy, make_policy
from competing_bandits_env.policy.families import family_of
from competing_bandits_env.policy.fingerprint import fingerprint
from competing_bandits_env.usercode.functions import with_options

#: A policy, and the value of each of its options that the grid varies.
Variant = tuple[BasePolicy, dict[str, Any]]


class Roster:
    """`axes` has, for a policy's label, the values of each option to vary."""

    def __init__(self, axes: Mapping[str, Mapping[str, list[Any]]]) -> None:
        self.policies: list[BasePolicy] = []
        self._axes, self._labels = axes, set[str]()
        self._made: dict[str, list[Variant]] = {}

    def variants(self, key: str, entry: Any) -> list[Variant]:
        """The policies that one entry of the study stands for."""
        options = dict(entry) if isinstance(entry, Mapping) else {"policy": entry}
        if (name := options.pop("policy", None)) is None:
            raise refusal(
                key, entry, 'a policy, such as "file.py:name" or {policy = "greedy", ties = "first"}'
            )
        name = os.fspath(name).strip() if isinstance(name, str | os.PathLike) else name
        # The text of a large array or a network leaves out its numbers.
        known_as = repr((name if isinstance(name, str) else id(name), options, fingerprint(options)))
        if known_as not in self._made:
            with blaming(key):
                self._made[known_as] = self._make(name, options)
            self.policies += [policy for policy, _ in self._made[known_as]]
        return self._made[known_as]

    def _make(self, name: Any, options: dict[str, Any]) -> list[Variant]:
        if family := family_of(name):
            base, members = name.partition("(")[0], zip(family.values, family.policies, strict=True)
            return [
                self._variant(member, options, base, {}, {family.option: value}) for value, member in members
            ]
        policy = make_policy(name, **options)
        base = policy.label if policy.label in self._axes else policy.label.partition("(")[0]
        self._labels.add(base)
        if not (axes := self._axes.get(base)):
            return [(policy, {})]
        points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        variants = [self._variant(name, options, base, point, point) for point in points]
        if len({each.label for each, _ in variants}) < len(points):  # its class does not show its options
            return [self._variant(name, options | {"label": base}, base, point, point) for point in points]
        return variants

    @staticmethod
    def _variant(
        name: Any, options: dict[str, Any], base: str, changes: dict[str, Any], shown: dict[str, Any]
    ) -> Variant:
        if "label" in options:
            base, options = options["label"], options | {"label": with_options(options["label"], shown)}
        return make_policy(name, **options | changes), {
            f"{base}.{option}": value for option, value in shown.items()
        }

    def check_axes(self) -> None:
        with blaming("[grid]"):
            check_names("policy", self._axes, sorted(self._labels))
