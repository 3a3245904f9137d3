//! Facts to prompt, and answer to candidate.

use throwback_prompts::{Candidate, Facts, Template};

const METHOD: &str = "int pop(int n) {\n    if (n < 0) throw new Bad();\n    return n;\n}";
const DRAFT: &str = "int pop(int n) {\n    return 0;\n}";

fn candidate(answer: &str) -> Option<Candidate> {
    Candidate::from_answer(answer, "p.Stack", "pop", &["int".to_owned()])
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

#[test]
fn the_method_is_found_however_the_answer_is_wrapped() {
    let member = indented(METHOD);
    for answer in [
        METHOD.to_owned(),
        format!("Here is the fixed method:\n\n{METHOD}\n\nIt now throws for negative n."),
        format!("Sure:\n```java\n{METHOD}\n```\nDone."),
        format!("Sure: ```java\n{METHOD}```"),
        format!("```\n{METHOD}\n```").replace('\n', "\r\n"),
        format!("~~~Java\n{METHOD}\n~~~"),
        format!("```java\n{METHOD}"),
        format!("{METHOD}\n```\nThat is all."),
        format!("1. Like so:\n    ```java\n{member}    ```"),
        format!("```java\n{DRAFT}\n```\nBetter:\n```java\n{METHOD}\n```"),
        format!("```java\n{DRAFT}\n```java\n{METHOD}\n```"),
        format!("```java\n{METHOD}\n```\nUse it:\n```java\nint x = stack.pop(1);\n```"),
        format!("```java\n{METHOD}\n\nint x = stack.pop(1);\nSystem.out.println(x);\n```"),
        format!(
            "```java\n{METHOD}\n```\n```java\n@Test void pop(int n) {{ }}\nint pop() {{ return 1; }}\n```"
        ),
        format!(
            "```java\n{METHOD}\n```\nAgain:\n```java\nint pop(int n) {{\n    if (n < 0) {{ return 1; }}\n"
        ),
        format!("<think>\n```java\n{DRAFT}\n```\n</think>\n{METHOD}"),
        format!(
            "```java\npackage p;\npublic class Stack {{\n    /** Pops. */\n{member}    class Other {{ {DRAFT} }}\n}}\n```"
        ),
        format!("```java\npublic class Stack {{\n{member}\n    void cutOff() {{\n        int x ="),
        format!("```java\npublic class Stack {{\n    ...\n{member}    ...\n}}\n```"),
    ] {
        assert_eq!(candidate(&answer).map(|found| found.method).as_deref(), Some(METHOD), "{answer}");
    }
}

#[test]
fn an_answer_without_the_whole_method_has_no_candidate() {
    for answer in [
        "",
        "I cannot help with pop(int n).",
        "```java\nif (n < 0) throw new Bad();\n```",
        "```java\nint push(int n) { return n; }\n```",
        "```java\nint pop(int n);\n```",
        "```java\nint pop(int n) {\n    if (n < 0) {\n        throw new Bad();\n    }",
    ] {
        assert_eq!(candidate(answer), None, "{answer}");
    }
}

#[test]
fn a_method_with_a_syntax_error_is_left_for_the_compiler_to_judge() {
    let broken = METHOD.replace("return n;", "return n");
    assert_eq!(candidate(&format!("```java\n{broken}\n```")).unwrap().method, broken);
}

#[test]
fn a_bare_constructor_is_found() {
    let constructor = "public Stack(int n) {\n    this.n = n;\n}";
    let found =
        Candidate::from_answer(&format!("```\n{constructor}\n```"), "p.Stack", "Stack", &["int".into()]);
    assert_eq!(found.unwrap().method, constructor);
}

#[test]
fn only_imports_that_the_method_may_need_are_taken() {
    let answer = format!(
        "```java\nimport q.Bad; // new\n```\n```java\nimport java.io.*;\nimport java.util.List;\n\
         import static org.junit.Assert.*;\n{METHOD}\n```"
    );
    assert_eq!(candidate(&answer).unwrap().imports, ["java.io.*", "q.Bad"]);
}

#[test]
fn any_jumble_of_answer_parts_gives_text_from_the_answer_or_nothing() {
    let parts = [
        METHOD, DRAFT, "```", "```java", "\n", "\r\n", "{", "}", "\"", "\"\"\"", "/*", "é", "import ", ";",
        "class A",
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    let mut found = 0;
    for _ in 0..1000 {
        let answer: String = (0..rng.usize(..12)).map(|_| parts[rng.usize(..parts.len())]).collect();
        if let Some(candidate) = candidate(&answer) {
            found += 1;
            assert!(candidate.method.lines().all(|line| answer.contains(line.trim())), "{answer}");
        }
    }
    assert!(found > 100);
}

fn test_expecting(exception: &str, padding: usize) -> String {
    format!(
        "@Test void t() {{\n{}    assertThrows({exception}.class, () -> pop(-1));\n}}",
        "    fill();\n".repeat(padding)
    )
}

#[test]
fn the_base_prompt_shows_code_as_it_is() {
    let method = "<T> T pop(int n) { return \"{{ name }} & {% x %}\"; }";
    let tests = [test_expecting("Bad", 0), test_expecting("Worse", 0)];
    let prompt =
        Template::load("base").unwrap().render(&Facts::new("p.Stack", "pop", method, &tests)).unwrap();
    for part in [method, &tests[0], &tests[1], "`Stack`", "Bad or Worse"] {
        assert!(prompt.contains(part), "{prompt}");
    }
}

#[test]
fn very_many_tests_are_cut_down_but_every_exception_type_stays() {
    let mut tests = vec![test_expecting("Common", 1); 500];
    tests.push(test_expecting("Rare", 50));
    let facts = Facts::new("Stack", "pop", DRAFT, &tests);
    assert_eq!((facts.tests.len(), facts.omitted_tests), (10, 491));
    assert_eq!(facts.exceptions, ["Common", "Rare"]);

    let facts = Facts::new("Stack", "pop", DRAFT, &[test_expecting("Long", 5000)]);
    assert!(facts.tests[0].len() < 6100 && facts.tests[0].contains("Long.class"));
}

#[test]
fn a_prompt_that_does_not_exist_is_refused_by_name() {
    let error = |name| Template::load(name).unwrap_err().to_string();
    assert!(error("bass").contains("`bass` is neither"));
}

#[test]
fn without_context_each_of_the_papers_prompts_is_base() {
    let facts =
        Facts::new("a.B", "f", "void f() {\n}", &["@Test(expected = Error.class) void g() {}".to_owned()]);
    let render = |name: &str| Template::load(name).unwrap().render(&facts).unwrap();
    for name in ["excoder", "base+constructors", "base+symbols", "base+thrown", "base+coverage", "base+tests"]
    {
        assert_eq!(render(name), render("base"), "{name}");
    }
}
