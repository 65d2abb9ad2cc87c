// Builds elements. Strings become text nodes, so nothing that an agent wrote is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

/** Make an element from a name such as "span.chip.good", its attributes and listeners, and its children. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  return finish(document.createElement(tag), classes, attributes, children);
}

export function svg(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  return finish(document.createElementNS(SVG, tag), classes, attributes, children);
}

function finish(element, classes, attributes, children) {
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), value);
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  element.append(...present(children));
  return element;
}

/** Flatten a list of children, and drop those that a false condition has left. */
function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

const drawnFrom = new WeakMap();

// A control that is replaced while it is held down gets no click, so what holds it is drawn only after that.
let pressed = null;
const postponed = new Map(); // by element

function release() {
  const redraws = [...postponed.values()];
  pressed = null;
  postponed.clear();
  for (const run of redraws) run();
}

addEventListener("pointerdown", (event) => (pressed = event.target.closest("a, button")));
addEventListener("pointerup", () => setTimeout(release));
for (const name of ["pointercancel", "contextmenu", "blur"]) addEventListener(name, release);

/** Fill an element again only if `data` has changed, so that the focus and selected text survive other news. */
export function redraw(element, data, build) {
  if (element.contains(pressed)) {
    postponed.set(element, () => redraw(element, data, build));
    return;
  }
  postponed.delete(element);
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) === text) return;
  drawnFrom.set(element, text);
  const focused = element.contains(document.activeElement) ? document.activeElement.textContent : null;
  fill(element, build());
  if (focused) {
    const controls = [...element.querySelectorAll("a, button")];
    controls.find((control) => control.textContent === focused)?.focus({ preventScroll: true });
  }
}

/** Give an element these children, moving as few as possible, and keeping the focus. */
export function arrange(parent, children) {
  const focused = document.activeElement;
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

/** Keep a log scrolled to its end while it changes, unless the person has scrolled up. */
export function following(element, change) {
  const wasAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  change();
  if (wasAtEnd) element.scrollTop = element.scrollHeight;
}
