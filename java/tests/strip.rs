//! Stripping a method of its exception-related code.

use throwback_java::source::{Source, StripError};

fn strip_text(method: &str) -> Result<String, StripError> {
    let source = Source::parse_members(method);
    source.strip(&source.methods()[0])
}

/// `|` stands for a line end and the method's own indentation.
fn method(body: &str) -> String {
    let lines = body.split('|').map(|line| if line.is_empty() { "\n".into() } else { format!("  {line}\n") });
    format!("int f() {{\n{}}}", if body.is_empty() { String::new() } else { lines.collect() })
}

#[track_caller]
fn check(before: &str, after: &str) {
    assert_eq!(strip_text(&method(before)), Ok(method(after)), "{before}");
}

#[test]
fn a_guard_goes_and_its_other_branch_stays() {
    check("if (a) throw new X();|b();", "b();");
    check("if (a) {|  throw new X();|} else {|  b();|  if (c) {|    d();|  }|}", "b();|if (c) {|  d();|}");
    check("if (a)|  throw new X();|else|  b();", "b();");
    check("if (a) {|  b();|} else {|  throw new X();|}|c();", "if (a) {|  b();|}|c();");
    check("if (a) throw new X();|else throw new Y();", "");
    check("if (a) {|  log();|  throw new X();|}", "if (a) {|  log();|}");
    check("a(); if (b) throw new X(); c();", "a(); c();");
    check("if (a) return 1;|throw new X();", "if (a) return 1;");
}

#[test]
fn an_else_if_chain_closes_up() {
    check(
        "if (a) {|  throw new X();|} else if (b) {|  c();|} else {|  d();|}",
        "if (b) {|  c();|} else {|  d();|}",
    );
    check(
        "if (a) {|  b();|} else if (c) {|  throw new X();|} else {|  d();|}",
        "if (a) {|  b();|} else {|  d();|}",
    );
    check("if (a) {|  b();|} else if (c) {|  throw new X();|}", "if (a) {|  b();|}");
    check("if (a) if (b) c(); else throw new X(); else d();", "if (a) { if (b) c(); } else d();");
}

#[test]
fn nothing_is_left_empty() {
    check("if (a) {|  if (b) {|    throw new X();|  }|}|c();", "c();");
    check("for (int i : all)|  while (b)|    if (i < 0) throw new X();|c();", "c();");
    check("outer: do {|  synchronized (this) {|    { throw new X(); }|  }|} while (a);|c();", "c();");
    check("if (a) {|  // fine|} else {|  throw new X();|}|c();", "c();");
    check("if (a) {|  b();|} else {|  for (;;) if (c) throw new X();|}", "if (a) {|  b();|}");
    check("try {|  if (a) throw new X();|} finally {|  b();|}", "b();");
    check("try {|  a();|} finally {|  if (b) throw new X();|}", "a();");
}

#[test]
fn a_catch_that_throws_goes() {
    check(
        "// Parse it.|try {|  // first|  a();||  b();|} catch (E e) {|  log();|  throw new X(e);|}",
        "// Parse it.|// first|a();||b();",
    );
    check(
        "try {|  a();|} catch (E e) {|  throw e;|} catch (F f) {|  b();|}",
        "try {|  a();|} catch (F f) {|  b();|}",
    );
    check(
        "try {|  a();|}|catch (E e) {|  throw e;|}|finally {|  b();|}",
        "try {|  a();|}|finally {|  b();|}",
    );
    check("try (R r = r()) {|  a();|} catch (E e) {|  throw e;|}", "try (R r = r()) {|  a();|}");
    check("if (a) try {|  b();|  c();|} catch (E e) {|  throw e;|}", "if (a) {|  b();|  c();|}");
    check("try {|  return a();|} catch (E e) {|  if (b) throw e;|}|return 0;", "return a();");
}

#[test]
fn a_case_that_throws_goes() {
    let two = "switch (a) {|  case 1:|    return 1;|  case 2:|    return 2;";
    check(&format!("{two}|  // the rest|  case 3:|  default:|    throw new X();|}}"), &format!("{two}|}}"));
    check("switch (a) {|  case 1:|  case 2:|    b();|    break;|  default:|    throw new X();|}", "b();");
    check("switch (a) {|  case 1 -> {|    b();|    c();|  }|  default -> throw new X();|}", "b();|c();");
    check("switch (a) {|  case 1: case 2: break;|  default: throw new X();|}|b();", "b();");
    check("switch (a) {|  case 1:|    if (b) throw new X();|    break;|}|c();", "c();");
    check(
        "switch (a) {|  case 1:|    b();|  case 2:|    throw new X();|  case 3:|    c();|}",
        "switch (a) {|  case 1:|    b();|    break;|  case 3:|    c();|}",
    );
    check(
        "return switch (a) {|  case 1 -> 2;|  default -> throw new X();|};",
        "return switch (a) {|  case 1 -> 2;|};",
    );
}

#[test]
fn a_last_case_stays_in_its_switch_where_it_needs_it() {
    for (kept, after) in
        [("case 1:|    if (b) break;|    c();|    break;", ""), ("case 1:|    return 1;", "|return 2;")]
    {
        check(
            &format!("switch (a) {{|  {kept}|  case 2:|    throw new X();|}}{after}"),
            &format!("switch (a) {{|  {kept}|}}{after}"),
        );
    }
}

#[test]
fn comments_gaps_and_messages_go_with_the_guard() {
    check("// Check a.|/* Really. */|if (a) throw new X(); // bad||// Work.|b();", "// Work.|b();");
    check("a(); // stays||if (b) {|  throw new X();|}||c();", "a(); // stays||c();");
    check("a();||if (b) throw new X();", "a();");
    check("if (a) throw new Oops();|// This may|// Throw.|b(); // else an Oops|c();", "b();|c();");
    check(
        "if (a) {|  StringBuilder s = new StringBuilder();|  s.append(a);|  throw new X(s);|}|b();",
        "b();",
    );
    check("String why = \"no \" + a;|if (a) throw new X(why);|if (b) throw new X(why);|c();", "c();");
    check("int code = run();|if (a) throw new X(code);", "int code = run();");
}

#[test]
fn lambdas_are_stripped_and_inner_classes_are_not() {
    check("all.forEach(x -> {|  if (a) throw new X();|  b();|});", "all.forEach(x -> {|  b();|});");
    let inner = "return new I() { void g() { throw new Y(); } };";
    check(&format!("if (a) throw new X();|{inner}"), inner);
}

#[test]
fn what_cannot_be_stripped_cleanly_is_refused() {
    for (body, error) in [
        ("a();", StripError::NoThrow),
        ("int = ;|throw new X();", StripError::Syntax),
        ("run(() -> { throw new X(); });", StripError::EmptyExpression),
        ("if (!(o instanceof A a)) throw new X();|a.b();", StripError::PatternVariable("a".into())),
        ("try { int n = a(); } catch (E e) { throw e; }|int n = 2;", StripError::ScopeClash("n".into())),
    ] {
        assert_eq!(strip_text(&method(body)), Err(error), "{body}");
    }
    check("try { int n = a(); } catch (E e) { throw e; }|this.n = n();", "int n = a();|this.n = n();");
}

#[test]
fn the_javadoc_goes_and_the_declaration_stays() {
    let file = "class A {\r\n\t/** @throws X if a */\r\n\tA(int a) throws X {\r\n\t\tsuper();\r\n\t\tif (a < 0) throw new X();\r\n\t}\r\n}";
    let source = Source::parse(file);
    assert_eq!(source.strip(&source.methods()[0]).unwrap(), "A(int a) throws X {\n\tsuper();\n}");
}

/// Writes random code twice, with and without its exception-related code.
struct Twins {
    rng: fastrand::Rng,
    with: String,
    without: String,
}

impl Twins {
    fn only_with(&mut self, depth: usize, lines: &str) {
        self.with.extend(lines.split('|').map(|line| format!("{}{line}\n", "  ".repeat(depth))));
    }

    fn both(&mut self, depth: (usize, usize), line: &str) {
        self.only_with(depth.0, line);
        self.without += &format!("{}{line}\n", "  ".repeat(depth.1));
    }

    fn guards(&mut self, depth: usize) {
        let guards = [
            "if (bad) throw new X();",
            "// Refuse.|if (bad) { // why|  throw new X();|}",
            "if (bad)|  throw new X();|else if (worse)|  throw new Y();",
            "for (Object o : all) {|  if (o == null) {|    String m = name(o);|    throw new X(m);|  }|}",
            "switch (kind) {|  case 1:|    break;|  default:|    throw new X();|}",
        ];
        while self.rng.u8(..3) == 0 {
            let guard = guards[self.rng.usize(..guards.len())];
            self.only_with(depth, guard);
        }
    }

    fn block(&mut self, depth: (usize, usize)) {
        for _ in 0..self.rng.usize(1..3) {
            self.guards(depth.0);
            let hoisted = |twins: &mut Self, open, close| {
                twins.only_with(depth.0, open);
                twins.block((depth.0 + 1, depth.1));
                twins.only_with(depth.0, close);
            };
            match if depth.0 < 4 { self.rng.u8(..7) } else { 6 } {
                0 => hoisted(self, "try {", "} catch (E e) {|  throw new X(e);|}"),
                1 => hoisted(self, "if (bad) {|  throw new X();|} else {", "}"),
                kind @ (2 | 3) => {
                    self.both(depth, if kind == 2 { "while (more) {" } else { "if (good) {" });
                    self.block((depth.0 + 1, depth.1 + 1));
                    if kind == 3 && self.rng.bool() {
                        self.only_with(depth.0, "} else {|  throw new X();");
                    }
                    self.both(depth, "}");
                }
                _ => {
                    let line = format!("work({}, \"é // {{\");", self.rng.u16(..));
                    self.both(depth, &line);
                }
            }
        }
        self.guards(depth.0);
    }
}

#[test]
fn stripping_gives_the_code_as_if_written_without_guards() {
    for seed in 0..300 {
        let mut twins =
            Twins { rng: fastrand::Rng::with_seed(seed), with: String::new(), without: String::new() };
        twins.both((0, 0), "void f() {");
        twins.only_with(1, "if (first) throw new X();");
        twins.block((1, 1));
        twins.both((0, 0), "}");
        assert_eq!(
            strip_text(&twins.with).as_deref(),
            Ok(twins.without.trim_end()),
            "seed {seed}:\n{}",
            twins.with
        );
    }
}
