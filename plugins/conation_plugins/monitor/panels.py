"""The monitor's part of the Grafana dashboard."""

from conation_server.dashboard import rate, share, split

_EVENTS = {name: rate(f"conation_monitor_{name}_total") for name in ("surprise_spikes", "alarms")}
_COMMITTED = share("conation_monitor_episodes_total", 'verdict="committed"')
PANELS = [
    ("Monitor: surprise spikes and alarms", "ops", _EVENTS),
    ("Monitor: reflections", "ops", split("conation_monitor_reflections_total", "trigger")),
    ("Monitor: commit rate of episodes", "percentunit", {"committed": _COMMITTED}),
]
