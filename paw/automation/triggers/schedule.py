"""When a schedule next fires. Every answer is later than the time asked about, so nothing can fire twice."""

import os
from datetime import datetime, tzinfo

from paw.config.automation import Schedule, cron_fields, seconds

GRACE_SECONDS = 60


def following(schedule: Schedule, now: float, last: float | None = None) -> float | None:
    """None for a date that never comes. An interval keeps the phase of `last`, a time at which it was due."""
    if schedule.every:
        period, start = seconds(schedule.every), now if last is None else last
        due = start + ((now - start) // period + 1) * period
        return due if due > now else due + period  # rounding
    from cronsim import CronSim, CronSimError

    try:
        times = CronSim(cron_fields(str(schedule.cron)), datetime.fromtimestamp(now, zone(schedule)))
    except CronSimError:
        return None
    # In the hour that a clock change repeats, the first answer may be that hour's earlier pass.
    return next((at for time in times if (at := time.timestamp()) > now), None)


def missed(schedule: Schedule, due: float, now: float) -> bool:
    """Whether a fire is too late to count as on time."""
    return now - due > (min(GRACE_SECONDS, seconds(schedule.every) + 1) if schedule.every else GRACE_SECONDS)


def zone(schedule: Schedule) -> tzinfo | None:
    """With its rules, where the system gives them, and not just today's offset."""
    from zoneinfo import ZoneInfo

    name = schedule.timezone or os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not os.path.isabs(name):
            return ZoneInfo(name)
        with open(name, "rb") as file:
            return ZoneInfo.from_file(file)
    except (KeyError, ValueError, OSError):
        return None  # the C library's local time
