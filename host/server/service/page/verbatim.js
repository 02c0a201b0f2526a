// Finds the pieces of a reply that Markdown would spoil, and puts numbered marks in their place while marked reads
// the rest. They are formulas, the stars of `x^{*}` and `2*3*4`, and the tabs in code, which marked turns to spaces.

export const MARK = /\uE000(\d+)\uE001/g;

// Within a formula: no backtick, which would be code's, and no empty line.
const TEX = /(?:[^`\n]|\n(?![ \t>]*\n)){1,4000}?/.source;
const OPENING_FENCE = /^(?<lead>[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?)(?<fence>`{3,}(?!.*`)|~{3,})/.source;
// Code, escapes and addresses are matched only so that nothing in them is taken for a formula.
const PIECE = new RegExp([
  String.raw`${OPENING_FENCE}(?:[^]*?\n[ \t>]*\k<fence>[\x60~]*[ \t]*$|[^]*)`,
  /(?<!`)(?<ticks>`+)(?!`).{1,2000}?(?<!`)\k<ticks>(?!`)/.source,
  String.raw`\$\$(?!\$)(?<dollars>${TEX})\$\$(?!\$(?!\$))(?<!\$\$\$)`,
  String.raw`\\\[(?<brackets>${TEX})(?<!\\)\\\]`,
  String.raw`\\\((?<parentheses>${TEX})\\\)`,
  String.raw`(?<environment>\\begin\{(?<name>(?:equation|align|gather)\*?)\}${TEX}\\end\{\k<name>\})`,
  /(?<![\w$])\$(?<inline>(?:\\[^`\n]|[^\\$`\n]){1,1000})\$/.source,
  /(?<literal>[\^_]\{\*+\}|\^\*(?!\*)|(?<=\w)\*(?=\w)|\uE000)/.source,
  /\\[\\$`*]|https?:\/\/[^\s`\uE000]+/.source,
].join("|"), "gm");

// Whether the text between two single dollar signs is a formula, and not what lies between two prices.
function isFormula(tex, before, after) {
  const hasTex = /[\\^_=]/.test(tex);
  const hasWord = /(?:^|\s)\p{L}{2,}(?:\s|$)/u.test(tex);
  if (/^[\d{]/.test(after) || /^[,.;]\s/.test(tex) || !tex.trim()) return false;
  if (/^[a-z]/i.test(after) && !/^\w$/.test(tex) && !/^(?:th|st|nd|rd)/.test(after)) return false;
  if (/^\s/.test(tex) !== /\s$/.test(tex)) return false;
  if (/^\s/.test(tex)) return !/\d\s$/.test(before) && (hasTex || !hasWord);
  return hasTex || !(hasWord && /^\d/.test(tex));
}

// Gives the text with its marks, and for each mark its `source`, with `tex` and `display` if it is a formula.
export function mask(text) {
  const pieces = [];
  const mark = (source, formula) => `\uE000${pieces.push({ source, ...formula }) - 1}\uE001`;
  let masked = "";
  let end = 0;
  PIECE.lastIndex = 0;
  for (let match; (match = PIECE.exec(text));) {
    const { 0: source, index } = match;
    const { lead, fence, dollars, brackets, environment, parentheses, inline, literal } = match.groups;
    const stop = index + source.length;
    if (inline && !isFormula(inline, text.slice(Math.max(0, index - 2), index), text.slice(stop, stop + 2))) {
      PIECE.lastIndex = index + 1; // the second sign may open a formula
      continue;
    }
    const display = dollars ?? brackets ?? environment;
    let tex = display ?? parentheses ?? inline;
    masked += text.slice(end, index);
    end = stop;
    if (tex) {
      const quoted = tex.includes("\n") && /^ *>/.test(text.slice(text.lastIndexOf("\n", index) + 1, index));
      if (quoted) tex = tex.replace(/\n[ >]*/g, "\n");
      masked += mark(source, { tex, display: Boolean(display) });
    } else if (literal) {
      masked += mark(source);
    } else {
      // If the fence itself is indented by tabs, they belong to a list.
      const spoilt = fence && !lead.includes("\t") ? /\t+(?![\t`~]*$)|\uE000/gm : /\uE000/g;
      masked += source.replace(spoilt, (found) => mark(found));
    }
  }
  return { masked: masked + text.slice(end), pieces };
}

export const unmask = (text, pieces) => text.replace(MARK, (found, index) => pieces[index]?.source ?? found);
