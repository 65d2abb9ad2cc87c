"""Schedules, with an injected clock."""

import itertools
import subprocess
import sys
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.automation.triggers import catalogue, ledger, report, schedule
from paw.automation.triggers.engine import Engine
from paw.config.automation import Schedule
from paw.errors import PawError

ACTION = 'action = { type = "message", body = "hi", deliver.topic = "news" }'
YORK = "America/New_York"


def at(text):
    return datetime.fromisoformat(text).timestamp()


class Clock:
    """Runs an engine as the broker does, but jumps to each time at which it asks to be woken."""

    def __init__(self, world, project, source, now):
        self.world, self.project, self.now, self.fires = world, project, at(now), []
        self.unfinished = None  # a list, for runs to stay in
        self.configure(source)

    def configure(self, source):
        self.world.configure(f'[[trigger]]\nname = "t"\n{ACTION}\n{source}')
        self.project.reload()
        self.restart()

    def restart(self):
        self.engine = Engine(self.project, self.dispatch)
        self.engine.step(self.now)

    def dispatch(self, project, fire, going):
        self.fires.append(fire.due)
        if self.unfinished is None:
            ledger.runs(project, "t").update(fire.run.id, outcome="ok")
            going.close()
        else:
            self.unfinished.append(going)

    def run(self, seconds):
        end, changed = self.now + seconds, True
        while self.now <= end:
            pause, changed = self.engine.step(self.now, changed), False
            assert pause >= 1 or self.now + pause == self.engine._due["t"], "it spins"
            self.now += pause
        self.now = end

    def outcomes(self):
        return [run.outcome for run in ledger.history(self.project, "t")]


@pytest.mark.parametrize(
    ("cron", "start", "hours", "expected"),
    [
        ("30 2 * * *", "2027-03-14T00:00-05:00", 27, ["2027-03-14T03:00-04:00", "2027-03-15T02:30-04:00"]),
        ("30 1 * * *", "2027-11-07T00:00-04:00", 27, ["2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"]),
        ("30 1 * * *", "2027-11-07T01:10-05:00", 25, ["2027-11-08T01:30-05:00"]),
        ("@hourly", "2027-11-07T00:30-04:00", 2, ["2027-11-07T01:00-04:00", "2027-11-07T01:00-05:00"]),
        ("0 0 29 2 *", "2027-02-28T12:00-05:00", 24, []),
        ("0 0 29 2 *", "2028-02-28T12:00-05:00", 48, ["2028-02-29T00:00-05:00"]),
        ("0 0 31 * *", "2027-04-30T12:00-04:00", 24, []),
    ],
)
def test_calendar(world, project, cron, start, hours, expected):
    clock = Clock(world, project, f'schedule = {{ cron = "{cron}", timezone = "{YORK}" }}', start)
    clock.run(hours * 3600)
    assert clock.fires == list(map(at, expected))


@pytest.mark.parametrize("cron", ["0 0 30 2 *", "0 0 31 4,6 *"])
def test_an_impossible_date_is_dormant(world, project, cron):
    clock = Clock(world, project, f'schedule.cron = "{cron}"\npolicy.catch_up = true', "2027-02-27T00:00Z")
    clock.run(5 * 86400)
    assert not clock.fires and report.describe(project, catalogue.find(project, "t"), clock.now).state == "dormant"


def test_the_local_zone_has_its_clock_changes(monkeypatch):
    monkeypatch.setenv("TZ", YORK)
    assert schedule.following(Schedule("0 9 * * *"), at("2027-03-13T10:00-05:00")) == at("2027-03-14T09:00-04:00")


@given(
    st.sampled_from(["30 1 * * *", "*/20 * * * *", "0,30 1-3 * * *", "0 0 * * *", "45 * * * 0"]),
    st.sampled_from(
        [
            (YORK, "2027-11-07T06:00Z"),
            (YORK, "2027-03-14T07:00Z"),
            ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
            ("America/Santiago", "2027-09-05T04:00Z"),
        ]
    ),
    st.floats(-7200, 7200),
)
def test_fires_near_a_clock_change_keep_their_distance(cron, change, offset):
    times = [at(change[1]) + offset]
    for _ in range(8):
        times.append(schedule.following(Schedule(cron, change[0]), times[-1]))
    assert times[1] > times[0] and all(b - a >= 600 for a, b in itertools.pairwise(times[1:]))


@pytest.mark.parametrize(("catch_up", "outcomes"), [("false", ["missed", "ok"]), ("true", ["ok", "ok"])])
def test_missed_fires_are_never_a_backlog(world, project, catch_up, outcomes):
    clock = Clock(world, project, f'schedule.every = "1h"\npolicy.catch_up = {catch_up}', "2027-01-01T00:10Z")
    clock.now = at("2027-01-09T05:30Z")
    clock.restart()
    clock.restart()
    clock.run(3600)
    assert clock.outcomes() == outcomes
    assert clock.fires[-1] == at("2027-01-09T06:10Z")  # the interval has kept its phase


def test_a_clock_that_is_set_back_repeats_nothing(world, project):
    clock = Clock(world, project, 'schedule = { cron = "@hourly", timezone = "UTC" }', "2027-01-01T00:30Z")
    clock.run(3600)
    clock.now -= 3600
    clock.restart()
    clock.run(7200)
    assert clock.fires == [at("2027-01-01T01:00Z"), at("2027-01-01T02:00Z")]


def test_a_crash_while_firing_is_not_fired_again(world, project):
    clock = Clock(world, project, 'schedule.every = "1h"\npolicy.catch_up = true', "2027-01-01T00:00Z")
    clock.now += 3600
    crash = (
        "import os; from paw.automation.triggers.engine import Engine, Project\n"
        f"Engine(Project.find(), lambda *_: os._exit(9)).step({clock.now})"
    )
    assert subprocess.run([sys.executable, "-c", crash], check=False).returncode == 9
    clock.restart()
    clock.run(3600)
    assert (clock.outcomes(), clock.fires) == (["interrupted", "ok"], [at("2027-01-01T02:00Z")])


@pytest.mark.parametrize(("overlap", "outcomes"), [("skip", ["running", "skipped"]), ("allow", ["running"] * 2)])
def test_overlap(world, project, overlap, outcomes):
    clock = Clock(world, project, f'schedule.every = "1m"\npolicy.overlap = "{overlap}"', "2027-01-01T00:00Z")
    clock.unfinished = []
    clock.run(120)
    assert clock.outcomes() == outcomes
    for going in clock.unfinished:
        going.close()


def test_the_rate_limit_and_a_pause_outlive_a_restart(world, project):
    source = 'schedule.every = "1m"\npolicy = { rate_limit = "2/5m", catch_up = true }'
    clock = Clock(world, project, source, "2027-01-01T00:00Z")
    clock.run(120)
    clock.restart()
    clock.run(240)
    assert clock.outcomes() == ["ok", "ok", "skipped", "skipped", "skipped", "ok"]
    ledger.set_paused(project, catalogue.find(project, "t"), True, clock.now)
    clock.restart()
    clock.run(3610)
    ledger.set_paused(project, catalogue.find(project, "t"), False, clock.now)
    clock.run(10)
    assert len(clock.fires) == 3
    clock.run(3600)
    assert len(clock.outcomes()) == ledger.HISTORY and len(clock.fires) == 3 + 24


def test_a_pause_holds_across_an_edit_and_owes_nothing(world, project):
    clock = Clock(world, project, 'schedule.every = "1h"', "2027-01-01T00:00Z")
    ledger.set_paused(project, catalogue.find(project, "t"), True, clock.now)
    clock.configure('schedule.every = "2h"\npolicy.catch_up = true')
    clock.run(3 * 3600)
    clock.now += 2 * 3600  # with no broker running
    ledger.set_paused(project, catalogue.find(project, "t"), False, clock.now)
    clock.restart()
    clock.run(3600)
    assert clock.fires == [at("2027-01-01T06:00Z")]


def test_a_global_trigger_fires_only_in_the_repository_that_it_names(world, project):
    clock = Clock(world, project, 'schedule.every = "1m"', "2027-01-01T00:00Z")
    world.config_file.write_text(world.config_file.read_text().replace('body = "hi"', 'body = "hi", repo = "~/other"'))
    project.reload()
    clock.run(600)
    assert not clock.fires


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (f'schedule.cron = "61 * * * *"\n{ACTION}', r"\.schedule.cron: .* has a bad minute"),
        (f'schedule.cron = "* * * *"\n{ACTION}', r"\.schedule.cron: .* is neither five fields"),
        (f'schedule = {{ cron = "@daily", timezone = "Mars" }}\n{ACTION}', r"\.schedule.timezone: 'Mars' is not"),
        (f'schedule.every = "soon"\n{ACTION}', r"\.schedule.every: 'soon' is not a duration"),
        (f'schedule.every = "0s"\n{ACTION}', r"\.schedule.every: must be at least 1s"),
        (ACTION, ": 't' needs either"),
        ("watch = {}", r"\.action: is required"),
        (f'watch = {{}}\npolicy.overlap = "queue"\n{ACTION}', r"\.policy.overlap: 'queue' is not one of"),
        (f'watch = {{}}\npolicy.rate_limit = "5"\n{ACTION}', r"\.policy.rate_limit: '5' is not a rate"),
        ('watch = {}\naction.type = "command"', r"\.action: command is required"),
        ('watch = {}\naction = { type = "message", body = "x" }', r"\.action: a message needs"),
        ('watch = {}\naction = { type = "session", prompt = "x", command = "y" }', r"\.action: command goes with"),
        ('schedule.every = "1h"\naction = { type = "command", command = "rm {changed_files}" }', ": .*only a"),
    ],
)
def test_a_fault_names_the_file_key_and_cause(world, project, text, fault):
    world.write({".git-paw/config.toml": f'[[trigger]]\nname = "t"\n{text}'})
    with pytest.raises(PawError, match=rf"shop/.git-paw/config.toml: trigger\[1\]{fault}"):
        project.reload()
