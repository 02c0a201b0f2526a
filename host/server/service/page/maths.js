// Typesets formulas with KaTeX.
import { element } from "./dom.js";

const MOST_CACHED = 1000;
// A few macros that expand to each other can keep KaTeX busy for hours.
const DEFINES_MACRO = /\\(?:[egx]?def|(?:future)?let|(?:re)?newcommand|providecommand)(?![a-zA-Z])/;

// A list or table that is being written is drawn again and again, with the same formulas.
const cache = new Map();

// The page's policy forbids style attributes. KaTeX sets all that its layout needs as properties too.
function dropStyleAttributes(tree) {
  delete tree.attributes?.style;
  tree.children?.forEach(dropStyleAttributes);
}

function render({ source, tex, display }) {
  if (DEFINES_MACRO.test(tex)) return new Text(source);
  try {
    const tree = katex.__renderToDomTree(tex, { displayMode: display, strict: "ignore", maxSize: 20 });
    dropStyleAttributes(tree);
    return element("span", { className: display ? "formula display" : "formula" }, tree.toNode());
  } catch {
    return new Text(source);
  }
}

// What is not valid TeX is shown as it was written.
export function typeset(formula) {
  if (cache.size > MOST_CACHED) cache.clear();
  if (!cache.has(formula.source)) cache.set(formula.source, render(formula));
  return cache.get(formula.source).cloneNode(true);
}
