"""From `[[monitor]]` tables to each monitor's profile, and what it takes from each source."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

from edge.config.findings import taking_findings
from edge.core.documents import convert
from edge.core.errors import InputError, nearest, suggest
from edge.core.sharing import shared
from edge.monitor.channels import ChannelRule, ChannelRules
from edge.monitor.timeline import Feed
from edge.mqtt.topics import check_name
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from firmware_bridge.modbus.registers import unit_numbers
from firmware_bridge.scaling import Scaling
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import silence_limit_s

MAX_MONITORS = 5000

LoadedProfiles: TypeAlias = dict[tuple[str, str, bool], Profile]


class ChannelTable(Scaling, frozen=True):
    source: str | None = None
    column: str | None = None
    columns: tuple[str, ...] = ()
    combine: Literal["sum", "mean", "max", "min"] = "sum"

    def __post_init__(self) -> None:
        if self.column and self.columns:
            raise ValueError('give "column" or "columns", not both.')
        super().__post_init__()


class MonitorTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    profile: str
    source: str | tuple[str, ...] = ()
    units: str | tuple[int, ...] = ()
    column_pattern: str | None = None
    groups: tuple[str, ...] = ()
    channels: dict[str, Any] = {}
    slice_s: float | None = None
    out_of_service_s: float | None = None
    alarms: dict[str, Any] = {}
    signals: dict[str, Any] = {}
    observations: dict[str, Any] = {}
    forecasts: dict[str, Any] = {}
    limits: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.units and len(unit_numbers(self.units)) > 1 and "{unit}" not in self.name:
            raise ValueError(f'with "units", each monitor needs its own name, such as "{self.name}{{unit}}".')
        if not self.units and "{unit}" in self.name:
            raise ValueError('the name has {unit} in it, so "units" is needed, such as units = "1-40".')
        if self.column_pattern is not None and "{channel}" not in self.column_pattern:
            raise ValueError('column_pattern needs {channel} in it, such as "{channel}_7".')

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source,) if isinstance(self.source, str) else self.source

    @property
    def pattern(self) -> str:
        """Units that share a source have their number in its columns, as a Modbus source names them."""
        sharing = self.units and not any("{unit}" in source for source in self.sources)
        return self.column_pattern or ("{channel}_{unit}" if sharing else "{channel}")

    @property
    def overrides(self) -> dict[str, Any]:
        tables = {
            "alarms": self.alarms,
            "signals": self.signals,
            "observations": self.observations,
            "forecasts": self.forecasts,
        }
        changes = tables | {
            "channels": self.limits,
            "slice_s": self.slice_s,
            "out_of_service_s": self.out_of_service_s,
        }
        return {key: value for key, value in changes.items() if value not in (None, {})}


@dataclass(frozen=True, slots=True)
class MonitorPlan:
    name: str
    profile: Profile
    feeds: tuple[Feed, ...]
    groups: tuple[str, ...]


def plan_monitors(
    tables: Sequence[MonitorTable],
    sources: Mapping[str, SourceSettings],
    config_path: Path,
    packages: Sequence[str],
    loaded: LoadedProfiles,
) -> tuple[MonitorPlan, ...]:
    planner = _Planner(sources, config_path, packages, loaded)
    plans: list[MonitorPlan] = []
    for table in tables:
        for unit in unit_numbers(table.units) if table.units else (None,):
            plans.append(planner.plan(table, unit))
            if len(plans) > MAX_MONITORS:
                raise InputError(f"{config_path}: has more than {MAX_MONITORS} monitors. Split it.")
    users = Counter(feed.source for plan in plans for feed in plan.feeds)
    shared = {name for name, count in users.items() if count > 1 or sources[name].gives_slices}
    on_change = _sent_on_change(plans, sources)
    shared |= on_change  # No monitor can tell the silence of a button from its death.

    def marked(feed: Feed) -> Feed:
        return replace(feed, shared=feed.source in shared, on_change=feed.source in on_change)

    return tuple(replace(plan, feeds=tuple(map(marked, plan.feeds))) for plan in plans)


def _sent_on_change(plans: Sequence[MonitorPlan], sources: Mapping[str, SourceSettings]) -> set[str]:
    """By default, those that give only channels that never go stale, such as buttons."""
    regular = {
        feed.source
        for plan in plans
        for feed in plan.feeds
        if any(plan.profile.channels[channel].stale_s < math.inf for channel in feed.rules or ())
        or len(plan.feeds) == 1
    }
    return {
        name
        for name, source in sources.items()
        if source.on_change or (source.on_change is None and name not in regular)
    }


class _Planner:
    def __init__(
        self,
        sources: Mapping[str, SourceSettings],
        config_path: Path,
        packages: Sequence[str],
        loaded: LoadedProfiles,
    ) -> None:
        self._sources, self._config_path, self._packages = sources, config_path, packages
        self._profiles = loaded
        self._timeouts_s = {name: silence_limit_s(source) for name, source in sources.items()}
        self._columns = {
            name: {column.casefold(): column for column in columns}
            for name, source in sources.items()
            if (columns := source.channels) is not None
        }
        """Of the sources whose config names them."""

    def plan(self, table: MonitorTable, unit: int | None) -> MonitorPlan:
        def filled(text: str) -> str:
            return text if unit is None else text.replace("{unit}", str(unit))

        name = filled(table.name)
        check_name(name, f"{self._config_path}: monitor")
        where = f'{self._config_path}: monitor "{name}"'
        main_sources = [self._defined(filled(source), where) for source in table.sources]
        takes_findings = any(self._sources[source].gives_slices for source in main_sources)
        profile = self._profile(table, takes_findings, where)

        rules: dict[str, dict[str, ChannelRule]] = {source: {} for source in main_sources}
        for channel, entry in self._channel_tables(table, profile, where):
            here = f'{where}: channel "{channel}"'
            if entry.source is None and len(main_sources) != 1:
                raise InputError(
                    f'{here}: say which source it comes from: {{source = "NAME", column = "..."}}.'
                )
            source = self._defined(filled(entry.source or main_sources[0]), here)
            default = table.pattern.replace("{channel}", channel)
            columns = tuple(map(filled, entry.columns or (entry.column or default,)))
            self._require_columns(source, columns, here)
            rules.setdefault(source, {})[channel] = ChannelRule(
                columns, entry.combine, scale=entry.scale, offset=entry.offset
            )
        if not rules:
            raise InputError(f'{where}: the key "source" is missing. {suggest("", self._sources)}')
        if any(self._sources[source].gives_slices for source in rules) and (len(rules) > 1 or table.channels):
            raise InputError(
                f'{where}: a drb source gives findings, so it takes no "channels" or other source.'
            )

        unmapped, pattern = [c for c in profile.channels if c not in table.channels], filled(table.pattern)
        feeds = [self._feed(s, rules[s], unmapped if s in main_sources else [], pattern) for s in rules]
        self._require_enough(profile, feeds, where)
        return MonitorPlan(name, profile, tuple(feeds), tuple(map(filled, table.groups)))

    def _defined(self, source: str, where: str) -> str:
        if source not in self._sources:
            raise InputError(f'{where}: source "{source}" is not defined. {suggest(source, self._sources)}')
        return source

    def _profile(self, table: MonitorTable, takes_findings: bool, where: str) -> Profile:
        key = (table.profile, repr(table.overrides), takes_findings)
        if key not in self._profiles:
            try:
                profile = load_profile(
                    table.profile, table.overrides, self._config_path.parent, self._packages
                )
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            self._profiles[key] = taking_findings(profile) if takes_findings else profile
        return self._profiles[key]

    def _channel_tables(
        self, table: MonitorTable, profile: Profile, where: str
    ) -> Iterator[tuple[str, ChannelTable]]:
        for channel, entry in table.channels.items():
            if channel not in profile.channels:
                hint = suggest(channel, profile.channels)
                raise InputError(f'{where}: profile "{profile.name}" has no channel "{channel}". {hint}')
            keys = {"column": entry} if isinstance(entry, str) else entry
            yield channel, convert(keys, ChannelTable, f'{where}: channel "{channel}"')

    def _require_columns(self, source: str, columns: Sequence[str], where: str) -> None:
        known = self._columns.get(source)
        for column in columns:
            if known is not None and column.casefold() not in known:
                hint = suggest(column, known.values())
                raise InputError(f'{where}: source "{source}" has no column "{column}". {hint}')

    def _feed(
        self, source: str, mapped: Mapping[str, ChannelRule], unmapped: Sequence[str], pattern: str
    ) -> Feed:
        """An unmapped channel is expected if the config lists its column, and else taken if it turns up."""
        known = self._columns.get(source)
        offered = [
            c for c in unmapped if known is None or pattern.replace("{channel}", c).casefold() in known
        ]
        optional = shared(frozenset(offered if known is None else ()))
        rules = ChannelRules(shared((*offered, *mapped)), pattern, mapped)
        return Feed(source, rules, self._timeouts_s[source], optional=optional)

    def _misspelt_partner(
        self, profile: Profile, feeds: Sequence[Feed], offered: Sequence[str]
    ) -> str | None:
        """One sensor of a set may be enough, but a slip of the pen must not leave the other unread."""
        sets = {profile.channels[channel].together for channel in offered} - {None}
        for channel, spec in profile.channels.items():
            for feed in feeds if spec.together in sets and channel not in offered else ():
                used = {column.casefold() for rule in (feed.rules or {}).values() for column in rule.columns}
                if nearest(channel, self._columns.get(feed.source, {}).keys() - used):
                    return f'no column gives "{channel}"'
        return None

    def _require_enough(self, profile: Profile, feeds: Sequence[Feed], where: str) -> None:
        givers: dict[str, str] = {}
        for feed in feeds:
            for channel in (feed.rules or {}).keys() - feed.optional:
                if givers.setdefault(channel, feed.source) != feed.source:
                    raise InputError(
                        f'{where}: both "{givers[channel]}" and "{feed.source}" give "{channel}". '
                        f'Choose one: channels.{channel}.source = "{feed.source}".'
                    )
        offered = [channel for feed in feeds for channel in feed.rules or ()]
        lacking = profile.missing_channels(offered) or self._misspelt_partner(profile, feeds, offered)
        for feed in feeds:
            if lacking or not feed.rules:
                columns = ", ".join(list(self._columns.get(feed.source, {}).values())[:10])
                has = f' Source "{feed.source}" has {columns}.' if columns else ""
                raise InputError(
                    f"{where}: {lacking or 'one of its sources gives it no channel'}.{has} "
                    'Name the columns like the channels, or map them with "channels" or "column_pattern".'
                )
