"""How the chat page draws a model's text."""

import random

import pytest

pytest_plugins = ["chromium"]

# Shows each text in turn in one view, as a stream would.
DRAW = """
const {MarkdownView} = await import("./markdown.js");
const view = new MarkdownView("answer");
document.getElementById("messages").replaceChildren(view.node);
for (const text of arguments[0]) view.show(text);
return view.node.innerHTML;
"""
FORMULAS = {
    "$x^{*}$ and $y^{*}$": ["x^{*}", "y^{*}"],
    "*see $a^*$ and \\(b_1 * c_1\\)*": ["a^*", "b_1 * c_1"],
    "It costs $5, so $x = 5$ and $2x$ is $10.": ["x = 5", "2x"],
    "Let $ x $ be $ a + \\pi $, the $n$th term": [" x ", " a + \\pi ", "n"],
    "So\n$$\na\n- b\n=\nc\n$$\nholds": ["\na\n- b\n=\nc\n"],
    "1. Then\n   \\[\n   a \\\\[2pt] b\n   \\]": ["\n   a \\\\[2pt] b\n   "],
    "> $$\n> a > b\n> $$": ["\na > b\n"],
    "| f | g |\n|---|---|\n| $|x|$ | $\\$1$ |": ["|x|", "\\$1"],
    "\\begin{align*}a &< b\\end{align*}": ["\\begin{align*}a &< b\\end{align*}"],
    "$\\vec{v} \\begin{pmatrix}1\\\\2\\\\3\\\\4\\end{pmatrix}$": [
        "\\vec{v} \\begin{pmatrix}1\\\\2\\\\3\\\\4\\end{pmatrix}"
    ],
    "`$a` then $b$ then `c$`": ["b"],
}
AS_WRITTEN = [
    "x^{*} and y^{*}, x^* and y^*",
    "2*3*4 and a_b_c",
    "Between $5 and $10",
    "$5-$10, $5/$10, US$5 or US$10",
    "From 5 $ to 10 $, or 5$ to 10$",
    "Pay $5 now or 10$ later",
    "Set $HOME/$USER and ${A}:${B}",
    "Prices are $$ or $$$",
    "about ~5 to ~10, or 1~2 to 3~4",
    "$\\nosuchcommand{*}$ and $\\frac{1$",
    "$\\def\\a{\\a\\a}\\a$",
    "\ue0000\ue001 a < b > c & d",
    "<div onclick=alert(1)>a</div> <!-- b --> <style>*{display:none}</style>",
    "List<String> and <br> and <a href='/x'>c</a>",
]
PIECES = [
    *("word", " ", " ", "\n", "\n\n", "\t", "    ", "*", "**", "_", "~~", "`", "```", "```js\n"),
    *("$", "$$", "\\(", "\\)", "\\[", "\\]", "\\", "x^{*}", "5", "# ", "> ", "- ", "1. ", "---"),
    *("|a|b|\n|-|-|\n", "|", "[", "]", "![", "](", ")", "[r]", "\n[r]: https://a.test\n", "<", ">"),
    *("https://a.test/", "javascript:alert(1)", "<img src=x onerror=alert(1)>", "<script>", '"'),
    *("&lt;", "&#x6a;", "\\href{javascript:a}{b}", "\\includegraphics{https://a.test}"),
]
UNSAFE = """return [...document.querySelectorAll(".answer *")].filter(node =>
    node.matches("img, script, style, iframe, form, input, [id], [src]") ||
    node.getAttributeNames().some(name => name.startsWith("on")) ||
    !/^(https?:|mailto:|#icon-)/.test(node.getAttribute("href") ?? "#icon-")).length"""


@pytest.fixture(scope="module")
def server(serve_for_all):
    return serve_for_all(["Hello"])


@pytest.fixture
def draw(page, server):
    page.open(server)
    return lambda *texts: page.run(DRAW, texts)


def exact_texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return page.run(script, selector)


def test_formulas_reach_katex_unchanged(page, draw):
    for text, formulas in FORMULAS.items():
        draw(text)
        assert exact_texts(page, ".katex annotation") == formulas, text


def test_prices_stars_and_html_stay_as_written(page, draw):
    for text in AS_WRITTEN:
        draw(text)
        assert page.texts(".answer") == [text]


def test_code_keeps_its_tabs_and_dollars(page, draw):
    code = '  all:\n\t$(CC) -o $@ $^ && echo "$a$ \\(b\\) $$ <c> $$"\n\n\t\tx^{*}'
    for language in "", "makefile", "no-such-language", "constructor":
        for end in "", "\n```":
            draw(f"```{language}\n{code}{end}")
            assert exact_texts(page, "pre") == [code]
    draw("1. Run\n   ```go\n   if a {\n   \tb()\n   }\n   ```\n\nOr\n\n    $x$ * 2*3")
    assert exact_texts(page, "pre") == ["if a {\n\tb()\n}", "$x$ * 2*3"]


def test_long_code_is_coloured_across_its_parts(page, draw):
    code = '"""\n' + "if this is text\n" * 500 + '"""\n' + "pass\n" * 1000 + "return"
    draw(f"```python\n{code[:5000]}", f"```python\n{code}\n```")
    assert exact_texts(page, "pre") == [code]
    assert page.texts(".hljs-keyword") == ["pass"] * 1000 + ["return"]


def test_lists_tables_and_links(page, draw):
    draw("3. c\n\n- [x] done\n\n|a|\n|-:|\n|1|\n\n[far][r] ~~no~~\n\n[r]: https://a.test/?a&b")
    assert page.find(".answer ol").get_property("start") == 3
    assert page.texts(".answer :is(ul li, td[align=right], del)") == ["☑ done", "1", "no"]
    assert page.find(".answer a").get_property("href") == "https://a.test/?a&b"
    draw("[a](javascript:x) [b](data:text/html,x) [c](/v1/models) [d](&#x6a;avascript:x) <vb:x>")
    assert (page.texts(".answer a"), page.texts(".answer")) == ([], ["a b c d vb:x"])
    draw("![chart](https://a.test/b.png)")
    assert page.texts(".answer :is(a[rel=noreferrer], img)") == ["chart"]


def test_text_past_a_limit_is_shown_as_written(page, draw):
    for text in ">" * 20_000 + " deep", "**a** <b>" + " *a" * 500, "**a** " + "b" * 20_000:
        draw(text)
        assert page.texts(".answer") == [text]
    for columns, cells in (100, 100), (101, 0):
        draw("|a" * columns + "|\n" + "|-" * columns + "|")
        assert len(page.texts("th")) == cells


def test_any_text_is_safe_and_streams_to_what_it_gives_whole(page, draw):
    generator = random.Random(18)
    for _ in range(100):
        text = "".join(generator.choices(PIECES, k=30))
        cuts = sorted(generator.sample(range(len(text)), 8))
        streamed = draw(*(text[:cut] for cut in cuts), text)
        assert streamed == draw(text), text
        assert page.run(UNSAFE) == 0, text
        assert "\ue000" not in streamed, text
        assert "%EE%80%80" not in streamed, text
