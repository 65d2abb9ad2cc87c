import tomllib


def test_add_list_and_remove_a_cli(world):
    before, program = world.config_file.read_text(), world.program("mine", "true")
    world.program("aider", "true")
    world.paw("add-cli", "my.agent", "mine", "--display-name", 'My "Agent"', cwd=world.home)
    clis = {cli.pop("name"): cli for cli in world.json("list-clis", cwd=world.home)["clis"]}
    assert clis["my.agent"] == {"display_name": 'My "Agent"', "path": str(program), "source": "custom"}
    assert clis["aider"]["source"] == "detected"
    program.unlink()
    listed = world.paw("list-clis")
    assert "Aider" in listed.stdout
    assert "my.agent" in listed.stderr
    assert "not found on PATH" in world.paw("add-cli", "x", "mine", code=1).stderr
    assert "not a custom CLI" in world.paw("remove-cli", "aider", code=1).stderr
    world.paw("remove-cli", "my.agent")
    assert world.config_file.read_text().strip() == before.strip()
    assert "default_cli" in world.paw("remove-cli", "dummy").stderr


def test_show_and_diff(world):
    world.write({".git-paw/config.toml": "mouse = false\nmuose = 1\n"})
    shown = world.paw("config", "show")
    assert tomllib.loads(shown.stdout) == (settings := world.json("config", "show"))
    assert (settings["mouse"], settings["default_cli"]) == (False, "dummy")
    assert "muose" in shown.stderr
    assert {"-mouse = true", "+mouse = false"} <= set(world.paw("config", "diff").stdout.split("\n"))


def test_reset_repairs_a_broken_config_and_keeps_it(world):
    world.config_file.write_text("broken [")
    assert "--force" in world.paw("config", "reset", code=2).stderr
    with open(world.json("config", "reset", "--force")["backup"]) as backup:
        assert backup.read() == "broken ["
    assert world.config_file.stat().st_mode & 0o777 == 0o600
    assert world.paw("config", "diff").stdout == ""
    world.paw("config", "reset", "--repo")
    assert (world.repo / ".git-paw/config.toml").read_text() == world.config_file.read_text()


def test_trust(world):
    world.commit({".git-paw/config.toml": '[supervisor]\ntest_command = "make test"\n'})
    world.paw("config", "trust", env={"GIT_PAW_AGENT_ID": "feat-a"}, code=1)
    assert "make test" in world.paw("config", "trust").stdout
    assert world.json("config", "trust") == {"trusted": {}}
