import { announce, element, icon, showProblem } from "./dom.js";

// Browsers give navigator.clipboard only to HTTPS and localhost, and this page is often on plain HTTP.
function writeClipboard(text) {
  const field = element("textarea", { className: "unseen", value: text, readOnly: true });
  document.body.append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  return copied;
}

// Copies the text, and shows a tick on the button for a moment.
export function copy(text, button) {
  const copied = writeClipboard(text);
  button.focus({ preventScroll: true });
  if (!copied) return showProblem("The browser does not let this page copy.");
  announce("Copied");
  button.replaceChildren(icon("done"));
  setTimeout(() => button.replaceChildren(icon("copy")), 1500);
}
