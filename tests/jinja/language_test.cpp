#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "host/text/jinja/sandbox.hpp"
#include "host/text/jinja/template.hpp"
#include "tests/jinja/cases.hpp"
#include "tests/jinja/marks.hpp"
#include "tests/jinja/oracle.hpp"
#include "tests/support/errors.hpp"

namespace tensai::jinja {
namespace {

using test::error_of;
using testing::HasSubstr;

MarkedText render(std::string_view source) {
  return Template(source, "test.jinja")
      .render(read_json(test::case_variables(), Source::kRequest).dict(), test::kNow);
}

std::string error_in(std::string_view source) {
  return error_of([&] { render(source); });
}

std::string repeated(std::string_view piece, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += piece;
  return text;
}

// Gives Jinja2's outcomes, having checked that ours are the same.
std::vector<test::Outcome> compare_with_jinja2(const std::vector<std::string>& sources) {
  std::vector<test::OracleJob> jobs(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) jobs[i] = {sources[i], test::case_variables()};
  std::vector<test::Outcome> expected = test::ask_jinja2(jobs);
  for (size_t i = 0; i < sources.size(); ++i) {
    const test::Outcome ours = test::outcome_of([&] { return render(sources[i]); });
    SCOPED_TRACE(sources[i]);
    EXPECT_EQ(ours.rendered, expected.at(i).rendered) << ours.text << "\n" << expected[i].text;
    if (ours.rendered) {
      EXPECT_EQ(ours.text, expected[i].text);
    }
  }
  return expected;
}

TEST(Language, CasesRenderAsInJinja2) {
  const std::vector<test::TemplateCase> cases = test::template_cases();
  std::vector<std::string> sources(cases.size());
  std::ranges::transform(cases, sources.begin(), &test::TemplateCase::source);
  ASSERT_GT(sources.size(), 100);
  const std::vector<test::Outcome> outcomes = compare_with_jinja2(sources);
  for (size_t i = 0; i < sources.size(); ++i) {
    EXPECT_NE(outcomes[i].rendered, cases[i].fails) << sources[i] << "\n" << outcomes[i].text;
  }
}

TEST(Language, EveryWhiteSpaceControlActsAsInJinja2) {
  std::vector<std::string> sources;
  for (const char* before : {"", "  ", "a ", "a\n\t", "{{ 1 }} ", "{# c #}\n "}) {
    for (const char* after : {"", "\n", "\n\n b", " \nb"}) {
      for (const char* open : {"", "-", "+"}) {
        for (const char* close : {"", "-", "+"}) {
          sources.push_back(text(before, "{%", open, " set a = 1 ", close, "%}", after));
          sources.push_back(text(before, "{{", open, " 1 ", close, "}}", after));
          sources.push_back(text(before, "{#", open, " c ", close, "#}", after));
        }
      }
    }
  }
  compare_with_jinja2(sources);
}

TEST(Language, EverySliceActsAsInJinja2) {
  compare_with_jinja2({R"(
    {% set bounds = [none] + range(-9, 10)|list %}
    {% for start in bounds %}{% for stop in bounds %}{% for step in [none, 1, 2, -1, -3, 99] %}
    {{ text[start:stop:step] }} {{ list[start:stop:step] }}
    {% endfor %}{% endfor %}{% endfor %})"});
}

TEST(Language, SafeNeverEscapes) { EXPECT_EQ(render("{{ 'a'|safe + '<\"' }}").text, "a<\""); }

TEST(Source, BomAndLineEndsChangeNothing) {
  const std::string clean = render("{% if true %}\n{{ 'a\nb' }}\n  {% endif %}\nc\n").text;
  EXPECT_EQ(clean, "a\nb\nc");
  EXPECT_EQ(render("\xEF\xBB\xBF{% if true %}\r\n{{ 'a\r\nb' }}\r\n  {% endif %}\r\nc\r\n").text,
            clean);
  EXPECT_EQ(render("{% if true %}\r{{ 'a\rb' }}\r  {% endif %}\rc").text, clean);
}

TEST(Source, ErrorsNameTheOriginLineAndCause) {
  EXPECT_EQ(error_in("a\n{{ 1 + }}"), "test.jinja, line 2: expected an expression, found '}}'");
  EXPECT_EQ(error_in("{% for a in b %}\n"),
            "test.jinja, line 1: expected 'endfor', found the template's end");
  EXPECT_EQ(error_in("{# \n #}\n{{ 'a' + user }}"),
            "test.jinja, line 3: cannot add a string and undefined 'user'");
  EXPECT_EQ(error_in("\n{{ raise_exception('No {} roles') }}"), "test.jinja, line 2: No {} roles");
  EXPECT_THAT(error_in("\xFF\xFE{"), HasSubstr("test.jinja: the template is not valid UTF-8"));
}

TEST(Provenance, FollowsEveryByte) {
  const std::pair<const char*, const char*> cases[] = {
      {"{{ '<' + attack + '>' ~ text }}", "<« a<|end|>b\n»>«héllo 😀»"},
      {"{{ ('( ' + attack)|trim }}", "( « a<|end|>b»"},
      {"{{ ('x' + attack + 'y').split('|')|join('/') }}", "x« a<»/«end»/«>b\n»y"},
      {"{{ ('xy' + text)[1:3] }} {{ ('x' + text[:2])[::-1] }} {{ text[1] }}", "y«h» «éh»x «é»"},
      {"{{ attack.strip().replace('end', '<s>') }}", "«a<|»<s>«|>b»"},
      {"{{ '<_>'|replace('_', text[0]) }}", "<«h»>"},
      {"{{ ('ß' + text[:2])|upper }}", "SS«HÉ»"},
      {"{{ {attack: '<s>\n'}|tojson }}", R"({"« a<|end|>b\n»": "<s>\n"})"},
      {"{{ text|tojson(ensure_ascii=true) }}", R"("«h\u00e9llo \ud83d\ude00»")"},
      {"{{ [attack, 'x'] }} {{ data|first }}", R"(['« a<|end|>b\n»', 'x'] «z»)"},
      {"{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(text[0])|lower }}", "<«h»>"},
      {"{% set x %}<{{ text[0] }}>{% endset %}{{ x * 2 }}", "<«h»><«h»>"},
      {"{% filter indent(1) %}x{{ attack }}y{% endfilter %}", "x« a<|end|>b»\n y"},
      {"{{ '<{}>'.format(text[0]) }}{% for c in text[:2] %}{{ c }},{% endfor %}", "<«h»>«h»,«é»,"},
      {"{{ (attack|tojson|from_json)|trim }} {{ strftime_now(attack|trim) }}",
       "«a<|end|>b» «a<|end|>b»"},
  };
  for (const auto& [source, expected] : cases)
    EXPECT_EQ(test::show_marks(render(source)), expected);
}

// Joins share buffers, so an old string must survive whatever is later built from it.
RC_GTEST_PROP(Provenance, JoinsAndCutsMatchPlainStrings, ()) {
  // In the model, a byte's spelling tells its source.
  std::vector<std::pair<Text, std::string>> pool{{Text("abc"), "abc"},
                                                 {Text("XYZ", Source::kRequest), "XYZ"}};
  const auto pick = [&] { return pool[*rc::gen::inRange<size_t>(0, pool.size())]; };
  for (int i = 0; i < 30; ++i) {
    const auto [left, left_model] = i % 2 == 0 ? pool.back() : pick();
    const auto [right, right_model] = i % 3 == 0 ? pool.back() : pick();
    const size_t cut = *rc::gen::inRange<size_t>(0, left.size() / 2 + 1);
    const size_t end = std::min<size_t>(right.size(), 200);
    pool.emplace_back(left.from(cut) += right.between(0, end),
                      left_model.substr(cut) + right_model.substr(0, end));
  }
  for (const auto& [joined, model] : pool) {
    RC_ASSERT(joined.view() == model);
    std::vector<bool> from_request(model.size());
    for (const ByteRange range : joined.marked().plain) {
      for (size_t i = range.begin; i < range.end; ++i) from_request[i] = true;
    }
    RC_ASSERT(
        std::ranges::equal(from_request, model, {}, {}, [](char byte) { return byte < 'a'; }));
  }
}

RC_GTEST_PROP(Hostile, AnyEditOfATemplateRendersOrGivesAnError, ()) {
  std::string source =
      "{% macro m(a, b='\\x41') %}{{ a[1:-1:2] ~ b }}{% endmacro %}{# c #}{% raw %}{{{% endraw %}"
      "{%- for k, v in data|dictsort if v is not none -%}{{ m(k) }}{{ {k: v}|tojson(indent=1) }}"
      "{% else %}{{ 1.5e3 // 2 }}{% endfor %}{% set x | trim %}{{ text.split('l').0 }}{% endset %}";
  const size_t begin = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, source.size()));
  source.replace(begin, *rc::gen::inRange<size_t>(0, 9),
                 *rc::gen::element("", "{", "%}", "}}", "'", "\\", "(", "-", ".", "0", "é", "|"));
  const std::string error = error_in(source);
  RC_ASSERT(error == "(no error)" || error.starts_with("test.jinja, line 1: "));
}

TEST(Hostile, EachLimitStopsATemplate) {
  const std::string loop = "{% set ns = namespace(x=[1], s='a') %}{% for i in range(99999) %}";
  const std::string big = "{% set big = 'a' * 20000000 %}";
  const std::pair<std::string, const char*> cases[] = {
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "1000 levels of nesting"},
      {"{{ " + repeated("(", 100'000) + "}}", "levels of nesting"},
      {"{{ " + repeated("not ", 100'000) + "}}", "levels of nesting"},
      {"{{ 1" + repeated("+1", 100'000) + " }}", "levels of nesting"},
      {repeated("{% if 1 %}", 50'000), "levels of nesting"},
      {loop + "{% set ns.x = [ns.x] %}{% endfor %}{{ ns.x }}", "levels of nesting"},
      {"{% set a = [] %}{{ a.append(a) }}{{ a|tojson }}", "levels of nesting"},
      {"{% set a = [] %}{{ a.append(a) }}{{ a == a }}", "levels of nesting"},
      {"{{ range(10**9) }}", "100000 items in a range"},
      {loop + "{% set ns.s = ns.s + ns.s %}{% endfor %}", "64 MiB of text"},
      {loop + "{% set ns.x = ns.x + ns.x %}{% endfor %}", "1000000 items"},
      {"{{ 'a' * 10**18 }}", "64 MiB of text"},
      {big + loop + "{{ big }}{% endfor %}", "64 MiB of text"},
      {big + "{{ big|list }}", "1000000 items"},
      {big + loop + "{{ 'b' in big }}{% endfor %}", "100000000 steps"},
      {big + loop + "{% set x = 'b' + big[1:] %}{% endfor %}", "1024 MiB of memory"},
      {"{% set r = range(99999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}",
       "steps"},
      {"{{ ([[]] * 500000)|map('select', " + repeated("1,", 200'000) + ")|list }}", "steps"},
      {repeated("a", kMaxSourceBytes + 1), "over the limit of 1048576"},
      {"{{ 9 ** 99 }}", "does not fit in 64 bits"},
      {"{{ (-9223372036854775807 - 1) // -1 }}", "does not fit in 64 bits"},
      {"{{ strftime_now('%99999Y') }}", "under 1024 bytes"},
  };
  for (const auto& [source, limit] : cases) {
    EXPECT_THAT(error_in(source), HasSubstr(limit)) << source.substr(0, 150);
  }
}

TEST(Hostile, ReachesNothingOutside) {
  EXPECT_EQ(render("{{ ''.__class__ }}{{ range.__globals__ }}{{ self }}").text, "");
  EXPECT_THAT(error_in("{% import 'x' as y %}"), HasSubstr("found 'import'"));
  EXPECT_THAT(error_in("{{ list.append(1) }}"), HasSubstr("not its inputs"));
}

TEST(Hostile, ValuesThatOutliveTheirBlockAreSafe) {
  const std::string start = "{% set ns = namespace() %}{% for n in list if n %}";
  EXPECT_THAT(
      error_in(start + "{% macro m() %}{% endmacro %}{% set ns.m = m %}{% endfor %}{{ ns.m() }}"),
      HasSubstr("after the end of the block"));
  EXPECT_EQ(
      render(start + "{% set ns.loop = loop %}{% break %}{% endfor %}{{ ns.loop.last }}").text,
      "True");
}

TEST(Hostile, CyclesAreFreed) {
  const std::shared_ptr<Object> witness = Holder::make<Namespace>(Dict());
  {
    Dict variables;
    variables.set("witness", witness);
    Template(
        "{% set ns = namespace(w=witness) %}{% set ns.me = ns %}"
        "{% set a = [witness] %}{{ a.append([a]) }}{% set b = [witness, 1] + [2] %}{% set c = b + "
        "[b] %}",
        "test.jinja")
        .render(variables, test::kNow);
  }
  EXPECT_EQ(witness.use_count(), 1);
}

// Copying the whole on each round would pass the limit on memory many times over.
TEST(Cost, AccumulatingIsLinear) {
  EXPECT_EQ(render(R"(
    {%- set ns = namespace(back='', front='', both='', block='', list=[], stack=[]) %}
    {% for i in range(50000) %}
      {% set ns.back = ns.back + text + '.' %}
      {% set ns.front = '.' ~ text ~ ns.front %}
      {% set ns.both = '(' + ns.both + ')' %}
      {% set ns.block %}{{ ns.block }}{{ text }}{% endset %}
      {% set ns.list = ns.list + [ns.back.endswith('.')] %}
      {% set _ = ns.stack.append(i) %}
    {% endfor %}
    {{- [ns.back, ns.front, ns.both, ns.block, ns.list, ns.stack]|map('length')|list }})")
                .text,
            "[400000, 400000, 100000, 350000, 50000, 50000]");
}

}  // namespace
}  // namespace tensai::jinja
