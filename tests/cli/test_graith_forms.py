"""Forms of commands that people bring from graith."""

import time


def test_a_stores_flags_may_stand_before_the_verb(world):
    world.paw("store", "--shared", "put", "k", "everyone's")
    world.paw("store", "--repo", world.repo, "put", "k", "ours", cwd=world.home)
    assert world.paw("store", "get", "k", "--shared").stdout == "everyone's"
    assert world.paw("store", "get", "k").stdout == "ours"
    assert "different stores" in world.paw("store", "--shared", "get", "k", "--repo", ".", code=2).stderr


def test_a_note_with_a_ttl_in_a_list_from_elsewhere(world, project):
    world.start("a")

    def note():
        [agent] = world.json("list", "--repo", world.repo, cwd=world.home)["agents"]
        return agent["note"]

    world.paw("note", "a", "testing", "--ttl", "10m")
    assert note() == "testing"
    assert project.agent("a").work.note_shown(time.time() + 601) == ""
    world.paw("note", "a", "gone", "--ttl", "1ms")
    assert note() is None
    world.paw("note", "a", "stays")
    assert note() == "stays"
    assert "not a duration" in world.paw("note", "a", "x", "--ttl", "soon", code=2).stderr


def test_other_names_of_commands(world):
    assert world.paw("completion", "zsh").stdout == world.paw("completions", "zsh").stdout
    assert "git paw broker" in world.paw("daemon", "--help").stdout
