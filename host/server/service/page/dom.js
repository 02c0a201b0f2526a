// Small helpers for building the page. A string that is given as a child becomes a text node.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// One of the symbols in index.html.
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.ariaHidden = "true";
  svg.append(use);
  return svg;
}

export function iconButton(name, label, onclick) {
  return element("button", { type: "button", className: `icon ${name}`, title: label, ariaLabel: label, onclick },
    icon(name));
}

// Leaves a selection alone if the text is the same.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Like replaceChildren, but nodes that stay are not moved, so they keep the focus and the selection.
export function setChildren(parent, nodes) {
  const kept = new Set(nodes);
  for (const old of [...parent.children]) if (!kept.has(old)) old.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

// Makes `old` equal to `fresh` with few changes, so that the browser lays out little again.
export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data)) {
    old.appendData(fresh.data.slice(old.length));
  } else if (old.cloneNode().isEqualNode(fresh.cloneNode())) {
    const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
    after.forEach((child, index) => (before[index] ? patch(before[index], child) : old.append(child)));
    before.slice(after.length).forEach((child) => child.remove());
  } else {
    old.replaceWith(fresh);
  }
}

export const showProblem = (text) => setText(byId("problem"), text);

// For screen readers only.
export const announce = (text) => byId("announcer").replaceChildren(element("p", {}, text));

// Asks for files when `button` is pressed.
export function offerFiles(button, input, take) {
  button.onclick = () => input.click();
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
}

// Enter sends, and Shift-Enter starts a line. A touch keyboard has no Shift-Enter, so there Enter starts a line.
export function submitOnEnter(field) {
  field.addEventListener("keydown", (event) => {
    const onTouch = matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || onTouch) return;
    event.preventDefault();
    field.form.requestSubmit();
  });
}

export function fitToText(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}
