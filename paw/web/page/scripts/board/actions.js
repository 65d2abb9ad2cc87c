// What can be done to an agent. Each action holds on to the row that it was given, whatever the board does meanwhile.

import { repositoryName } from "../live.js";
import { call, subject } from "../server.js";
import { confirm } from "../shell/dialogs.js";
import { reporting, runJob } from "../shell/tray.js";
import { short } from "../words.js";

const UNTESTED = "No gate is set ([supervisor] test_command), so nothing will test it.";
const LATER_FIXES = "From then on, each fix that the agent declares done is pushed once it passes.";

function run(command, row, more = {}) {
  return runJob("run", { ...subject(row), command, ...more });
}

async function isUntested(row) {
  const choices = await call("choices", subject(row));
  return !choices.has_gates;
}

export const verify = reporting((row) => run("verify", row));
export const goOn = reporting((row) => run("continue", row));

/** Land one commit. `notes` are further warnings, and `first` is done once the person has agreed. */
export const land = reporting(async (row, tip = row.agent.tip, notes = [], first = null) => {
  const untested = await isUntested(row);
  const target = `${row.agent.base} of ${repositoryName(row.repository)}`;
  const what = `Commit ${short(tip)} lands on ${target}${untested ? "" : " if it passes the gates"}, and nothing newer.`;
  const verb = untested ? "Land untested" : "Test and land";
  if (!(await confirm(`Land ${row.label}?`, [what, untested && UNTESTED, ...notes], verb, untested))) return;
  await first?.();
  await run("land", row, { tip, untested });
});

/** Push one commit for a request. Nothing is pushed if the branch has moved on from it. */
export const propose = reporting(async (row, tip = row.agent.tip, notes = []) => {
  const untested = await isUntested(row);
  const condition = untested ? "" : " if it passes the gates";
  const what = `Commit ${short(tip)} is pushed${condition}, and its request is opened or updated.`;
  const verb = untested ? "Push untested" : "Test and push";
  const paragraphs = [what, untested ? UNTESTED : LATER_FIXES, ...notes];
  if (await confirm(`Open a pull request for ${row.label}?`, paragraphs, verb, untested)) {
    await run("pr", row, { tip, untested });
  }
});

export const stop = reporting(async (row) => {
  if (await confirm(`Stop ${row.label}?`, ["Its CLI ends. Its worktree and its conversation stay."], "Stop")) {
    await run("stop", row);
  }
});

export const restart = reporting(async (row) => {
  if (await confirm(`Restart ${row.label}?`, ["Its CLI is launched again, in its own conversation."], "Restart")) {
    await run("restart", row);
  }
});

export const remove = reporting(async (row) => {
  const force = Boolean(row.agent.dirty);
  const what = [
    "Its worktree goes, and Undo brings it back.",
    force && "Its uncommitted changes go into a checkpoint.",
  ];
  if (await confirm(`Remove ${row.label}?`, what, "Remove", true)) {
    await run("remove", row, { force });
  }
});

export const pick = reporting(async (row) => {
  const what = `The other attempts at ${row.agent.group} are removed, with their branches. Undo brings one back.`;
  if (await confirm(`Keep ${row.label}?`, [what], "Keep this one", true)) await run("pick", row);
});
