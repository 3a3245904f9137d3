//! The grammar and the plans, without a compiler.

use throwback_java::source::SiteKind;

use super::form::{Heading, Thrower};
use super::names::{Arities, Meaning, Name, Type};
use super::plan::{Act, Escape, Evidence, spread};
use super::*;
use crate::throws::Candidate;
use crate::throws::outline::lost_statements;

const METHOD: &str = "int f(int a) {
    // First.
    int b = a * 2; // Twice.

    if (b > 3) {
        g(b);
    }
    switch (a) {
    case 1:
        g(1);
    }
    for (int c : d) { if (c > 0) return c; }
    return b;
}";

fn insertions(method_text: &str, evidence: &Evidence) -> Insertions {
    let source = Source::parse_members(method_text);
    let method = &source.methods()[0];
    let thrower = |name, types| Thrower { callee: format!("new {name}"), arities: Arities::ANY, types };
    let throwers = vec![thrower("Expected", 1), thrower("Other", 0)];
    let form = Form::new(&source, method, &Heading::default(), Names::default(), throwers);
    Insertions { plans: spread(&form.sites, evidence), form: Arc::new(form) }
}

fn is_whole(insertions: &Insertions, sample: u32, method: &str) -> bool {
    insertions
        .start(sample)
        .after(format!("```java\n{method}\n```").as_bytes())
        .is_some_and(|end| end.is_end())
}

const OPEN: u32 = 19;
const GUARD: &str = "\n    if (a < 0) {\n        throw new Expected();\n    }";

#[test]
fn the_open_plan_takes_each_kind_of_addition_and_no_change() {
    let all = insertions(METHOD, &Evidence::default());
    let wrapped = "try {\n        return b;\n    } catch (A | B x) {\n        throw new Expected(x);\n    }";
    for (from, to, is_allowed) in [
        ("a) {\n    //", format!("a) {{{GUARD}\n    //"), true),
        ("Twice.", format!("Twice.{GUARD}{}", GUARD.replace("Expected", "Other")), true),
        ("g(b);\n    }", "g(b);\n    } else {\n        throw new Expected();\n    }".into(), true),
        ("g(1);", "g(1);\n        break;\n    default:\n        throw new Expected();".into(), true),
        ("return b;", wrapped.into(), true),
        ("return b;", "return b;".into(), false),
        ("Twice.", format!("Twice.{}", GUARD.replace("Expected", "Other")), false),
        ("Twice.", format!("Twice.{}", GUARD.replace("throw new Expected()", "return 0")), false),
        ("a * 2; // Twice.", format!("a * 3; // Twice.{GUARD}"), false),
        ("g(1);", "g(1);\n    default:\n        throw new Expected();".into(), false),
        ("return b;", wrapped.replace("throw new Expected(x);", ""), false),
    ] {
        assert_eq!(is_whole(&all, OPEN, &METHOD.replace(from, &to)), is_allowed, "{to}");
    }
}

/// A model that knows nothing: it takes any piece that is allowed.
#[test]
fn every_answer_parses_throws_and_keeps_the_method() {
    let pieces =
        ["a", "b ", " ", "\n", "(", ")", ");", "<", "==", "=", "++", "1", "\"", ".", ":", "return", "}", "{"];
    let escapes = vec![Escape { line: 5, class: "Slip".into(), is_slip: false }];
    let evidence = Evidence { escapes, expectations: 2, types: 1, ..Evidence::default() };
    let mut whole = 0;
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let method = rng
            .choice([METHOD, "void f() {}", "A() { this(1); }", "void f() { try { g(); } finally {} }"])
            .unwrap();
        let sample = if rng.bool() { OPEN } else { rng.u32(..OPEN) };
        let (mut cursor, mut answer) = (insertions(method, &evidence).start(sample), Vec::new());
        while !cursor.is_end() && answer.len() < 3000 {
            let mut next = cursor.forced();
            if next.is_empty() {
                next = if rng.u8(..4) > 0 {
                    rng.choice(pieces).unwrap().into()
                } else {
                    vec![rng.u8(b' '..=b'~')]
                };
            }
            if let Some(after) = cursor.after(&next) {
                cursor = after;
                answer.extend(next);
            } else if rng.u32(..5000) == 0 {
                break;
            }
        }
        let answer = String::from_utf8(answer).unwrap();
        let name = if method.starts_with('A') { "A" } else { "f" };
        // Without the compiler's names a word can be any nonsense, which need not parse.
        let parsed = Candidate::from_answer(&answer, "A", name, &[])
            .map(|it| (Source::parse_members(&it.method), it.method));
        if let Some((_, text)) =
            parsed.filter(|(source, _)| cursor.is_end() && source.first_syntax_error().is_none())
        {
            whole += 1;
            assert!(text.contains("throw new Expected("), "{text}");
            assert_eq!(lost_statements(method, &text), [""; 0], "{text}");
        }
    }
    assert!(whole > 50, "the test must reach whole answers: {whole}");
}

#[test]
fn plans_follow_the_tests_to_where_they_go_and_what_escapes() {
    let escapes = vec![Escape { line: 5, class: "Slip".into(), is_slip: false }];
    let evidence = Evidence { runs: vec![[2, 4, 5].into()], escapes, expectations: 1, ..Evidence::default() };
    let Insertions { form, plans } = insertions(METHOD, &evidence);
    let firsts: Vec<_> =
        plans[..10].iter().map(|plan| (form.sites[plan.duties[0].0].line, &plan.duties[0].1)).collect();
    for wanted in [(2, &Act::Guard), (4, &Act::Guard), (5, &Act::Guard), (5, &Act::OpenTry)] {
        assert!(firsts.contains(&wanted), "{firsts:?}");
    }
    assert!(firsts.iter().all(|(line, _)| *line <= 5), "{firsts:?}");
}

#[test]
fn a_method_that_does_not_compile_is_mended_in_every_plan() {
    let method = "int f(int a) {\n    if (a > 0) {\n        return a;\n    }\n}";
    let sites = &insertions(method, &Evidence::default()).form.sites;
    let end = (sites.len() - 1, Act::Throw);
    assert_eq!(sites[end.0].kind, SiteKind::End { is_reached: true });
    let all = insertions(method, &Evidence { mends: vec![vec![end.clone()]], ..Evidence::default() });
    assert!(all.plans.iter().all(|plan| plan.is_open || plan.duties.last() == Some(&end)));
    assert!(is_whole(&all, 0, &method.replace("}\n}", "}\n    throw new Expected();\n}")));
}

#[test]
fn a_condition_is_not_repeated_in_an_answer_or_after_it_was_tried() {
    let (method, fresh) =
        (|guards: &str| format!("void f(int a) {{{guards}\n    g();\n}}"), GUARD.replace('0', "1"));
    let all = insertions(&method(""), &Evidence::default());
    assert!(
        is_whole(&all, 0, &method(&[GUARD, &fresh].concat()))
            && !is_whole(&all, 0, &method(&GUARD.repeat(2)))
    );
    let rest = all.avoiding(["a<0"].into_iter());
    assert!(is_whole(&rest, 0, &method(&fresh)) && !is_whole(&rest, 0, &method(GUARD)));
}

#[test]
fn some_samples_are_led_to_each_parameter_and_to_those_that_look_wrong() {
    let names = |names: &[&str]| Vec::from_iter(names.iter().map(ToString::to_string));
    let evidence =
        Evidence { parameters: names(&["a", "b"]), suspects: names(&["b"]), ..Evidence::default() };
    let all = insertions("void f(int a, int b) {\n    g();\n}", &evidence);
    let count =
        |end: &str| (0..10).filter(|sample| all.start(*sample).forced().ends_with(end.as_bytes())).count();
    assert!(0 < count("if (a") && count("if (a") < count("if (b") && count("if (") > 0);
}

#[test]
fn a_guard_may_wait_for_an_early_return_and_may_not_take_its_place() {
    let exit = "\n    if (a == 0) {\n        return;\n    }";
    let method = |code: &[&str]| format!("void f(int a) {{{}\n    g();\n}}", code.concat());
    let mut all = insertions(&method(&[exit]), &Evidence::default());
    assert!(is_whole(&all, 0, &method(&[exit, GUARD])) && is_whole(&all, 0, &method(&[GUARD, exit])));
    assert!(!is_whole(&all, 0, &method(&[exit])));

    let form = Arc::get_mut(&mut all.form).unwrap();
    (form.names.is_checked, form.scopes[0]) = (true, vec![Name::new("a", Meaning::Value(Type::NUMBER))]);
    assert!(is_whole(&all, 0, &method(&[GUARD, exit])));
    assert!(!is_whole(&all, 0, &method(&[&GUARD.replace('<', "=="), exit])));
}

#[test]
fn a_plan_takes_only_so_many_guards_beyond_its_own() {
    let all = insertions("void f(int a) {\n    g();\n}", &Evidence::default());
    let guards = |count| (0..count).map(|it| GUARD.replace('0', &format!("{it}"))).collect::<String>();
    let fits = |count| is_whole(&all, 0, &format!("void f(int a) {{{}\n    g();\n}}", guards(count)));
    assert_eq!([1, 2, 3, 4].map(fits), [true, true, true, false]);
}
