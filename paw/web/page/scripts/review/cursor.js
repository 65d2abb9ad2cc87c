// The line or lines that the person has chosen, with the keys or by dragging over the numbers.

export class Cursor {
  /** `comment` is called with a section and the chosen lines, and `entered` with the section that the cursor is in. */
  constructor(sections, comment, entered) {
    this.sections = sections;
    this.comment = comment;
    this.entered = entered;
    this.section = sections[0];
    this.line = null;
    this.origin = null; // the line at which a range began
    this.chosen = [];
    this.isDragging = false;
    for (const section of sections) this.listenTo(section);
  }

  /** Go to a file's heading. */
  enter(section) {
    if (!section) return;
    this.put(section, null);
    section.element.scrollIntoView({ block: "start" });
  }

  /** Note that the person has scrolled to a file, unless the cursor is still in sight. */
  scrolledTo(section) {
    if (section !== this.section && !isInSight(this.line ?? this.section.element)) this.put(section, null);
  }

  stepFile(by) {
    this.enter(this.sections[this.sections.indexOf(this.section) + by]);
  }

  /** Move by a line. With `isExtending`, keep to the file and the side, and choose the lines on the way. */
  async step(by, isExtending = false) {
    const section = this.section;
    if (!section) return;
    if (!section.isFolded && by > 0 && (this.line ?? undefined) === section.lines().at(-1)) await section.diff.load();
    let lines = section.isFolded ? [] : section.lines();
    if (isExtending && this.line) lines = lines.filter((line) => line.dataset.side === this.line.dataset.side);
    const next = lines.includes(this.line) ? lines[lines.indexOf(this.line) + by] : (lines.find(isInSight) ?? lines[0]);
    if (next) {
      this.put(section, next, isExtending);
      next.scrollIntoView({ block: "nearest" });
    } else if (!isExtending) {
      this.stepFile(by);
    }
  }

  commentHere() {
    if (this.section) this.comment(this.section, this.chosen);
  }

  put(section, line, isExtending = false) {
    const canExtend = isExtending && section === this.section && line.dataset.side === this.origin?.dataset.side;
    if (section !== this.section) this.entered(section);
    this.section = section;
    this.line = line;
    if (!canExtend) this.origin = line;

    for (const one of this.chosen) one.classList.remove("chosen");
    this.chosen = [];
    if (!line) return;
    const numbers = [this.origin, line].map((end) => Number(end.dataset.number));
    this.chosen = section.range(line.dataset.side, Math.min(...numbers), Math.max(...numbers));
    for (const one of this.chosen) one.classList.add("chosen");
  }

  listenTo(section) {
    const lineOf = (event) => {
      const line = event.target.closest(".line");
      return line?.matches(".copy") ? line.nextElementSibling : line;
    };
    section.element.addEventListener("mousedown", (event) => {
      if (event.button !== 0 || !event.target.matches(".number, .sign")) return;
      event.preventDefault();
      this.put(section, lineOf(event), event.shiftKey);
      this.isDragging = true;
      addEventListener("mouseup", () => this.endDrag(), { once: true });
    });
    section.element.addEventListener("mouseover", (event) => {
      const line = this.isDragging && section === this.section && lineOf(event);
      if (line && line.dataset.side === this.origin.dataset.side) this.put(section, line, true);
    });
  }

  endDrag() {
    this.isDragging = false;
    this.commentHere();
  }
}

function isInSight(element) {
  const box = element.getBoundingClientRect();
  const pane = element.closest(".files")?.getBoundingClientRect();
  return Boolean(pane) && box.bottom > pane.top + 48 && box.top < pane.bottom;
}
