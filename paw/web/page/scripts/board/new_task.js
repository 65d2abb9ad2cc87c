// The dialog that hands a task to a new agent. Its text is kept until the agent exists.

import { el, fill } from "../dom.js";
import { call } from "../server.js";
import { openDialog } from "../shell/dialogs.js";
import { notice, reporting, runJob } from "../shell/tray.js";
import { keep, recall } from "../storage.js";
import { button, isSubmitKey, keptText } from "../widgets.js";
import { repositoryField } from "./repositories.js";

const DRAFT = "new task";
const ATTEMPTS = [
  ["", "One"],
  ["2", "2 rivals"],
  ["3", "3 rivals"],
  ["4", "4 rivals"],
];

export const newTask = reporting(async () => {
  const text = keptText(DRAFT, { rows: 6, placeholder: "What should the agent do?", "aria-label": "Task" });
  const branch = el("input", { placeholder: "From the task", autocapitalize: "off", spellcheck: "false" });
  const cli = el("select");
  const attempts = el("select", {}, ATTEMPTS.map(([value, label]) => el("option", { value }, label)));
  const repository = await repositoryField(async (key) => {
    const choices = await call("choices", { repository: key });
    fill(cli, choices.clis.map((name) => el("option", { selected: name === choices.default_cli }, name)));
  });

  const submit = reporting(async () => {
    const task = text.value;
    if (!task.trim()) {
      text.focus();
      return;
    }
    dialog.close();
    keep(DRAFT, null);
    let isAdded = false;
    try {
      const body = { repository: repository.key(), text: task, branch: branch.value.trim(), cli: cli.value };
      const job = await runJob("add", { ...body, attempts: attempts.value });
      isAdded = job.state === "succeeded";
    } finally {
      if (!isAdded) giveBack(task);
    }
  });

  const fields = el("div.fields", {}, repository.element, field("CLI", cli), field("Attempts", attempts), field("Branch", branch));
  const buttons = [button("Cancel", () => dialog.close()), button("Start", submit, { look: "primary" })];
  const dialog = openDialog("New task", [text, fields], buttons);
  dialog.classList.add("wide");
  dialog.addEventListener("keydown", (event) => {
    if (isSubmitKey(event)) submit();
  });
  text.focus();
});

function field(label, control) {
  return el("label.field", {}, el("span", {}, label), control);
}

function giveBack(task) {
  keep(DRAFT, [task, recall(DRAFT, "")].filter(Boolean).join("\n\n"));
  notice("The task’s text is kept under New task.");
}
