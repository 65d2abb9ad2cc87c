"""When a schedule next fires. Every answer is later than the time asked about, so nothing can fire twice."""

import os
from datetime import datetime, tzinfo

from paw.config.automation import Schedule, cron_fields, seconds

GRACE_SECONDS = 60


def following(schedule: Schedule, now: float, last: float | None = None) -> float | None:
    """Return the next time after `now`, or None for a date that never comes.

    An interval keeps the phase of `last`, a time at which it was due.
    """
    if schedule.every:
        return _next_interval(seconds(schedule.every), now, now if last is None else last)
    from cronsim import CronSim, CronSimError

    try:
        times = CronSim(cron_fields(str(schedule.cron)), datetime.fromtimestamp(now, zone(schedule)))
    except CronSimError:
        return None
    for time in times:
        # In the hour that a clock change repeats, the first answer may be that hour's earlier pass.
        if time.timestamp() > now:
            return time.timestamp()
    return None


def _next_interval(period: float, now: float, start: float) -> float:
    periods_passed = (now - start) // period
    due = start + (periods_passed + 1) * period
    return due if due > now else due + period  # rounding can leave it at `now`


def missed(schedule: Schedule, due: float, now: float) -> bool:
    """Say whether a fire is too late to count as on time."""
    grace: float = GRACE_SECONDS
    if schedule.every:
        grace = min(grace, seconds(schedule.every) + 1)
    return now - due > grace


def zone(schedule: Schedule) -> tzinfo | None:
    """Return the time zone with its rules, where the system gives them, and not just today's offset."""
    from zoneinfo import ZoneInfo

    name = schedule.timezone or os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not os.path.isabs(name):
            return ZoneInfo(name)
        with open(name, "rb") as file:
            return ZoneInfo.from_file(file)
    except (KeyError, ValueError, OSError):
        return None  # the C library's local time
