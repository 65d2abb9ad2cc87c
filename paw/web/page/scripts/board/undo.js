// The dialog that takes back the last landing, or restores a checkpoint.

import { el, fill } from "../dom.js";
import { call } from "../server.js";
import { confirm, openDialog } from "../shell/dialogs.js";
import { reporting, runJob } from "../shell/tray.js";
import { ago, button } from "../widgets.js";
import { short } from "../words.js";
import { repositoryField } from "./repositories.js";

export const undoDialog = reporting(async () => {
  const list = el("div.undoable");
  const field = repositoryField(async (repository) => {
    const { landing, checkpoints } = await call("undoable", { repository });
    const undo = reporting(async (question, explanation, body) => {
      dialog.close();
      if (await confirm(question, [explanation], "Undo")) await runJob("undo", { repository, ...body });
    });
    fill(
      list,
      el("h3", {}, "The last landing"),
      landing ? landingRow(landing, undo) : el("p.faint", {}, "Nothing has landed."),
      el("h3", {}, "Checkpoints"),
      checkpoints.length ? checkpoints.map((one) => checkpointRow(one, undo)) : el("p.faint", {}, "There are none."),
    );
  });
  await field.ready;
  const dialog = openDialog("Undo", [field.element, list], [button("Close", () => dialog.close())]);
  dialog.classList.add("wide");
});

function landingRow({ commit, target, branches, pushed }, undo) {
  const names = branches.join(", ");
  const ask = () => undo(`Take back ${names}?`, `${target} goes back to where it was before.`, { landing: commit });
  const detail = pushed ? `pushed to ${target}, so use git revert` : `on ${target}, as ${short(commit)}`;
  return entry(names, detail, button("Take back", ask, { disabled: pushed }));
}

function checkpointRow({ id, branch, at, reason }, undo) {
  const explanation = "Its branch and worktree go back to that checkpoint. What is there now is saved first.";
  const ask = () => undo(`Restore ${branch}?`, explanation, { checkpoint: id, branch });
  return entry(branch, [`${reason}, `, ago(at), " ago"], button("Restore", ask));
}

function entry(name, detail, control) {
  return el("div.entry", {}, el("p", {}, el("strong", {}, name), " ", el("span.faint", {}, detail)), control);
}
