//! Reading and editing Java text.

use throwback_java::source::{Method, Pattern, Source, apply, restore_comments};

const SHAPES: &str = r#"package a.b;

import java.util.List;
import static java.lang.Math.*;

public abstract class Outer<T> extends Base<T> implements Cloneable, java.io.Serializable {
    /** @throws IllegalStateException never */
    @Deprecated
    Outer(int size) { }

    void put(final @Nullable Map<String,? extends  T> map, int grid[][], String @NonNull ... rest) throws IOException {
        new Runnable() { public void run() { throw new Hidden(); } };
    }

    private void put(Outer<T> this, int one) { }

    abstract void later();

    enum Kind { A { void inConstant() { } }; void inEnum() { } }

    record Point(int x, List<T> y) { Point { } }
}
"#;

fn only_method(text: &str) -> (Source, Method) {
    let source = Source::parse_members(text);
    assert_eq!(source.first_syntax_error(), None, "{text}");
    let method = source.methods().remove(0);
    (source, method)
}

#[test]
fn methods_are_listed_with_class_parameter_types_and_lines() {
    let source = Source::parse(SHAPES);
    let show = |m: Method| format!("{} {}({}) {:?}", m.class, m.name, m.parameters.join("; "), m.lines);
    assert_eq!(
        source.methods().into_iter().map(show).collect::<Vec<_>>(),
        [
            "a.b.Outer Outer(int) 8..=9",
            "a.b.Outer put(Map<String, ? extends T>; int[][]; String...) 11..=13",
            "a.b.Outer put(int) 15..=15",
            "a.b.Outer later() 17..=17",
            "a.b.Outer$Kind inEnum() 19..=19",
            "a.b.Outer$Point Point(int; List<T>) 21..=21",
        ]
    );
    let methods = source.methods();
    assert!(methods[0].is_constructor && methods[2].is_private && methods[3].body.is_none());
    assert_eq!(source.method_text(&methods[0]), "@Deprecated\nOuter(int size) { }");
    assert_eq!(methods[1].declared_throws, ["IOException"]);
    assert!(methods[1].accepts(2) && methods[1].accepts(5) && !methods[1].accepts(1));
    assert_eq!(source.throws(&methods[1]), []);
}

#[test]
fn overloads_are_told_apart_by_their_parameters() {
    let source = Source::parse(SHAPES);
    let line = |class, name, types: &[&str]| {
        let types: Vec<_> = types.iter().map(|name| name.to_string()).collect();
        source.find(class, name, &types).map(|method| *method.lines.start())
    };
    assert_eq!(line("a.b.Outer", "put", &["int"]), Some(15));
    assert_eq!(line("a.b.Outer", "put", &["Map<String,? extends T>", "int[][]", "String..."]), Some(11));
    assert_eq!(line("a.b.Outer.Kind", "inEnum", &[]), Some(19));
    assert_eq!(line("a.b.Outer", "put", &["long"]), None);
    assert_eq!(line("a.b.Outer", "inEnum", &[]), None);
}

#[test]
fn imports_and_supertypes_are_read() {
    let source = Source::parse(SHAPES);
    assert_eq!(source.imports(), ["java.util.List", "static java.lang.Math.*"]);
    let outer = source.types().remove(0);
    assert_eq!(outer.supertypes, ["Base", "Cloneable", "java.io.Serializable"]);
    assert!(outer.is_abstract);
    assert_eq!(Source::parse("class A {\n void f() {\n int = ;\n }\n}").first_syntax_error(), Some(3));
}

#[test]
fn a_throw_has_a_type_where_the_method_shows_one() {
    let (source, method) = only_method(
        "void f(Error given) {
            if (a) throw new a.Bad<String>();
            if (b) throw (Cast) other;
            if (c) throw given;
            if (d) { Exception made = new Made(); throw made; }
            try { g(); } catch (Single e) { throw e; } catch (One | Two e) { throw e; }
            list.forEach(x -> { throw new InLambda(); });
            throw factory();
        }",
    );
    let types: Vec<_> =
        source.throws(&method).into_iter().map(|t| t.exception.unwrap_or("?".into())).collect();
    assert_eq!(types, ["a.Bad", "Cast", "Error", "Made", "Single", "?", "InLambda", "?"]);
}

#[test]
fn calls_include_constructors_and_references() {
    let (source, method) =
        only_method("void f() { new a.Box<>(1).put(2, /* c */ 3); run(Box::new, box::take); }");
    let calls = source.calls(&method);
    let calls: Vec<_> = calls.iter().map(|call| (&*call.name, call.arguments, call.is_constructor)).collect();
    assert_eq!(
        calls,
        [
            ("put", Some(2), false),
            ("Box", Some(1), true),
            ("run", Some(2), false),
            ("Box", None, true),
            ("take", None, false)
        ]
    );
}

#[test]
fn the_four_patterns_are_recognised_and_near_misses_are_not() {
    use Pattern::*;
    let check = |annotation: &str, body: &str, expected: &[(Pattern, &str)]| {
        let (source, test) = only_method(&format!("{annotation} void t() {{ {body} }}"));
        let found = source.expectations(&test);
        let found: Vec<_> =
            found.iter().map(|e| (e.pattern, e.exception.as_deref().unwrap_or("?"))).collect();
        assert_eq!(found, expected, "{annotation} {body}");
    };
    check("@org.junit.Test(timeout = 1, expected = a.X.class)", "f();", &[(ExpectTest, "a.X")]);
    check("@Test(expected = Test.None.class)", "f();", &[]);
    check("@Other(expected = X.class)", "f();", &[]);
    for (body, expected) in [
        ("try { f(); Assert.fail(); } catch (X | Y e) { }", &[(TryCatch, "X"), (TryCatch, "Y")][..]),
        ("try { f(); fail(); } catch (X e) { } catch (Y e) { fail(); }", &[(TryCatch, "X")]),
        ("try (R r = r()) { f(); throw new AssertionError(); } catch (X e) { }", &[(TryCatch, "X")]),
        ("try { f(); assertTrue(\"no\", false); } catch (X e) { }", &[(TryCatch, "X")]),
        ("try { f(); } catch (X e) { return; } /* so */ fail();", &[(TryCatch, "X")]),
        ("try { f(); } catch (X e) { fail(); }", &[]),
        ("try { f(); } catch (X e) { }", &[]),
        ("try { if (!f()) fail(); } catch (X e) { }", &[]),
        ("thrown.expect(X.class); thrown.expectMessage(\"m\"); f();", &[(ExpectRule, "X")]),
        ("thrown.expect(instanceOf(X.class)); f();", &[(ExpectRule, "X")]),
        ("thrown.expectMessage(\"m\"); f();", &[(ExpectRule, "?")]),
        ("EasyMock.expect(mock.get(X.class)).andReturn(1);", &[]),
        ("Assert.assertThrows(\"m\", X.class, () -> f(Y.class));", &[(AssertThrows, "X")]),
        ("assertThrowsExactly(type, this::f);", &[(AssertThrows, "?")]),
        ("assertThatThrownBy(() -> f()).hasMessage(\"m\").isInstanceOf(X.class);", &[(AssertThrows, "X")]),
        ("assertThatIOException().isThrownBy(() -> f());", &[(AssertThrows, "IOException")]),
        ("assertThatNoException().isThrownBy(() -> f());", &[]),
        ("assertThatCode(() -> f()).doesNotThrowAnyException();", &[]),
        ("assertDoesNotThrow(() -> f()); // assertThrows(X.class, f)\n", &[]),
    ] {
        check("@Test", body, expected);
    }
}

#[test]
fn statements_ignore_layout_and_see_changes() {
    let statements = |text| {
        let (source, method) = only_method(text);
        source.statements(&method)
    };
    let plain = statements("int f() { if (a) x = 1; return x; }");
    assert_eq!(
        plain.iter().map(|one| &one.text).collect::<Vec<_>>(),
        ["if", "( a )", "x = 1 ;", "return x ;"]
    );
    assert_eq!(statements("int f() {\n if(a){ // why\n x=1; }\n return x; }"), plain);
    assert_ne!(statements("int f() { if (a) x = 1 + 1; return x; }"), plain);
    assert_ne!(statements("int f() { if (a) { x = 1; return x; } }"), plain);
}

fn spliced(file: &str, method_text: &str, imports: &[&str]) -> String {
    let source = Source::parse(file);
    let imports: Vec<_> = imports.iter().map(|name| name.to_string()).collect();
    apply(file, &source.splice(&source.methods()[0], method_text, &imports))
}

#[test]
fn a_splice_takes_the_files_tabs_and_line_ends() {
    let file = "\u{feff}package p;\r\n\r\nclass A {\r\n\tint f() {\r\n\t\tg();  \r\n\t\t\r\n//old\r\n\t\treturn 1;\r\n\t} // f\r\n}";
    let answer =
        "int f() {\n    if (a) {\n        throw new X();\n    }\n    g();  \n\n//old\n    return 1;\n}";
    assert_eq!(
        spliced(file, answer, &["q.X"]),
        file.replace("\t\tg();", "\t\tif (a) {\r\n\t\t\tthrow new X();\r\n\t\t}\r\n\t\tg();")
            .replace("p;\r\n", "p;\r\n\r\nimport q.X;\r\n")
    );
}

#[test]
fn imports_go_in_order_and_never_twice() {
    let file = "import a.A; // first\nimport c.C;\n\nclass K { void f() { } }";
    assert_eq!(
        spliced(file, "void f() { }", &["d.D", "b.B", "a.A", "other.C", "other.K", "static s.S.m", "b.B"]),
        "import static s.S.m;\nimport a.A; // first\nimport b.B;\nimport c.C;\nimport d.D;\n\nclass K { void f() { } }"
    );
    assert_eq!(
        spliced("class K { void f() { } }", "void f() { }", &["a.A"]),
        "import a.A;\n\nclass K { void f() { } }"
    );
}

#[test]
fn a_text_block_keeps_its_value() {
    let file = "class A {\n  String f() {\n    return \"\"\"\n a\n      \n      b\"\"\";\n  }\n}";
    let source = Source::parse(file);
    let text = source.method_text(&source.methods()[0]);
    assert_eq!(text, "String f() {\n  return \"\"\"\n a\n      \n      b\"\"\";\n}");
    assert_eq!(
        spliced(file, &text.replace("return", "g();\n  return"), &[]),
        file.replace("return", "g();\n    return")
    );
}

#[test]
fn splicing_a_methods_own_text_changes_no_byte() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut file = String::new();
        for line in
            ["class A {", "@B", "void f() {", "g(\"é\");", "", "// c", "if (a) {", "h();", "}", "}", "}"]
        {
            let mut pick = |options: &[&'static str]| options[rng.usize(..options.len())];
            file.extend([pick(&["", "\t", "  ", "    ", "\t  "]), line, pick(&["\n", "\r\n", " \n"])]);
        }
        let source = Source::parse(&*file);
        assert_eq!(spliced(&file, &source.method_text(&source.methods()[0]), &[]), file);
    }
}

#[test]
fn dropped_comments_and_annotations_come_back() {
    let original = "@Override\nint f(int a) {\n  // Count it.\n  n++; // once\n\n  return a+n;\n}";
    let answer =
        "int f(int a) {\n    if (a < 0) {\n        throw new X();\n    }\n    n++;\n    return a + n;\n}";
    assert_eq!(
        restore_comments(original, answer),
        original.replace("  // Count", "  if (a < 0) {\n    throw new X();\n  }\n  // Count")
    );
}
