// The dialog that hands a task to a new agent. Its text is kept until the agent exists.
//
// It opens before the server has named its choices, or the task's first letters would be taken for shortcuts.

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
  const host = el("select");
  const hostField = field("Host", host);
  hostField.hidden = true;
  const attempts = el("select", {}, options(ATTEMPTS));
  const repository = repositoryField(async (key) => {
    const choices = await call("choices", { repository: key });
    fill(
      cli,
      choices.clis.map((name) => el("option", { selected: name === choices.default_cli }, name)),
    );
    const hosts = [
      ["", "This machine"],
      ...choices.hosts.map((name) => [name, name]),
      ["auto", "The one with most room"],
    ];
    fill(host, options(hosts));
    hostField.hidden = !choices.hosts.length;
  });

  const submit = reporting(async () => {
    if (!dialog.open) return; // a closed dialog keeps the focus, and so hears keys, until the next frame
    const task = text.value;
    if (!task.trim()) {
      text.focus();
      return;
    }
    dialog.close();
    let isAdded = false;
    try {
      await repository.ready;
      const body = { repository: repository.key(), text: task, branch: branch.value.trim(), cli: cli.value };
      const job = await runJob("add", { ...body, attempts: attempts.value, host: host.value });
      isAdded = job.state === "succeeded";
    } finally {
      settleDraft(task, isAdded);
    }
  });

  const more = [field("CLI", cli), field("Attempts", attempts), field("Branch", branch)];
  const fields = el("div.fields", {}, repository.element, hostField, more);
  const buttons = [button("Cancel", () => dialog.close()), button("Start", submit, { look: "primary" })];
  const dialog = openDialog("New task", [text, fields], buttons);
  dialog.classList.add("wide");
  dialog.addEventListener("keydown", (event) => {
    if (isSubmitKey(event)) submit();
  });
  text.focus();
  try {
    await repository.ready;
  } catch (error) {
    dialog.close();
    throw error;
  }
});

function options(pairs) {
  return pairs.map(([value, label]) => el("option", { value }, label));
}

function field(label, control) {
  return el("label.field", {}, el("span", {}, label), control);
}

/** Forget the text of a task that has its agent. Keep any other, beside what has been written since. */
function settleDraft(task, isAdded) {
  const draft = recall(DRAFT, "");
  if (isAdded) {
    if (draft === task) keep(DRAFT, null);
    return;
  }
  if (!draft.includes(task)) keep(DRAFT, `${task}\n\n${draft}`.trim());
  notice("The task’s text is kept under New task.");
}
