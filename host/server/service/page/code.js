// Blocks of code, coloured by highlight.js.
import { copy } from "./clipboard.js";
import { element, iconButton } from "./dom.js";

const MOST_COLOURED = 50_000;
const MOST_LINE = 1000; // some of the grammars take quadratic time in a line
const PART_LENGTH = 3000;
const MOST_PARTS = 100;

hljs.configure({ hideUpgradeWarningAcceptNoSupportOrSecurityUpdates: true });

// A block that is being written is drawn again and again, so it is coloured in parts, and finished ones are kept.
const parts = new Map(); // by the language and all the code up to the part's end

// `state` is where the grammar stood after the part before.
function colourPart(code, language, state) {
  const { value, top } = hljs.highlight(language, code, true, state);
  const options = { ALLOWED_TAGS: ["span"], ALLOWED_ATTR: ["class"], RETURN_DOM_FRAGMENT: true };
  return { node: DOMPurify.sanitize(`<span>${value}</span>`, options).firstChild, state: top };
}

function coloured(code, language) {
  const fits = code.length <= MOST_COLOURED && code.split("\n").every((line) => line.length <= MOST_LINE);
  if (!fits || !hljs.getLanguage(language)) return code;
  if (parts.size > MOST_PARTS) parts.clear();
  const nodes = [];
  for (let start = 0, state; ;) {
    const end = code.indexOf("\n", start + PART_LENGTH) + 1;
    if (!end) return [...nodes, colourPart(code.slice(start), language, state).node];
    const key = `${language}\n${code.slice(0, end)}`;
    if (!parts.has(key)) parts.set(key, colourPart(code.slice(start, end), language, state));
    nodes.push(parts.get(key).node.cloneNode(true));
    [start, state] = [end, parts.get(key).state];
  }
}

export function codeBlock(code, language) {
  // The block may have grown since the button was made.
  const button = iconButton("copy", "Copy the code", () =>
    copy(button.closest(".code").querySelector("pre").textContent, button));
  return element("div", { className: "code" },
    element("div", {}, element("span", {}, language || "text"), button),
    element("pre", { dir: "ltr" }, element("code", {}, coloured(code, language))));
}
