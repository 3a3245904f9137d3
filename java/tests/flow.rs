//! Graphs of sound and of broken code, and the paths through them.

use throwback_java::flow::{Code, Fault, Graph, Origin, Reading};
use throwback_java::source::Source;

fn graph(code: &str) -> Graph {
    Code::new(code).only_graph(Reading::Intended).unwrap()
}

fn shape(graph: &Graph) -> Vec<(usize, usize, &str)> {
    graph.edges.iter().map(|edge| (edge.from, edge.to, &*edge.label)).collect()
}

/// A node is named by its first word that is no keyword of a header, and an edge is `from>to` or `from>to:label`.
#[track_caller]
fn check(code: &str, edges: &str) {
    let graph = graph(code);
    let name = |id: usize| {
        let mut words =
            graph.nodes[id].text.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty());
        words.find(|word| !["if", "while", "for", "switch", "var"].contains(word)).unwrap_or("for").to_owned()
    };
    let shown = |(from, to, label): (usize, usize, &str)| {
        format!("{}>{}:{}", name(from), name(to), label.replace(' ', "_")).trim_end_matches(':').to_owned()
    };
    assert_eq!(Vec::from_iter(shape(&graph).into_iter().map(shown)).join(" "), edges);
    assert_eq!(graph.assumptions, []);
}

#[test]
fn branches_and_loops() {
    check(
        "if (a) b(); else if (c) { return; } d();",
        "entry>a a>b:true a>c:false b>d c>return:true c>d:false return>exit d>exit",
    );
    check(
        "do { a(); if (b) continue; c(); } while (d);",
        "entry>a a>b b>continue:true b>c:false continue>d c>d d>a:true d>exit:false",
    );
    check("for (;;) { if (a) break; } b();", "entry>for for>a:true a>for:false a>break:true break>b b>exit");
    check("while (a()); b();", "entry>a a>a:true a>b:false b>exit");
}

#[test]
fn labels() {
    check(
        "out: while (a) { for (B b : c) { if (d) continue out; break out; } } e: { break e; }",
        "entry>a a>B:true a>break:false B>a:false B>d:true d>continue:true d>break:false continue>a break>break break>exit",
    );
}

#[test]
fn both_forms_of_switch() {
    check(
        "switch (a) { case 1: case 2: b(); case 3: c(); break; } d();",
        "entry>a a>b:case_1 a>b:case_2 a>c:case_3 a>d:default b>c c>break break>d d>exit",
    );
    check(
        "switch (a) { case B b -> c(); case D d -> e(); }",
        "entry>a a>c:case_B_b a>e:case_D_d c>exit e>exit",
    );
    check(
        "var x = switch (a) { case 1, 2 -> b; default -> { c(); yield d; } }; e(y -> { if (y) return; });",
        "entry>a a>b:case_1,_2 a>c:default b>x c>yield yield>x x>e e>exit",
    );
}

#[test]
fn exceptions() {
    check(
        "try { a = 1; b(); throw new X(); } catch (X e) { c = 1; } catch (Y | Z e) { d = 1; }",
        "entry>a a>b b>throw b>c:catch_X b>d:catch_Y_|_Z throw>c:catch_X c>exit d>exit",
    );
    check(
        "while (a) { try { if (b) break; c(); } finally { d = 1; } } e();",
        "entry>a a>b:true a>e:false b>break:true b>c:false break>d c>d c>d:exception d>a d>e d>exit:exception e>exit",
    );
    check(
        "try (var r = open(); var s = r) { a = 1; } catch (X e) { b = 1; }",
        "entry>r r>s r>b:catch_X s>a a>b:catch_X a>exit b>exit",
    );
}

const METHODS: [&str; 2] = [
    "int f(int[] values, int limit) {
    int sum = 0;
    for (int i = 0; i < values.length; i++) {
        if (values[i] < 0) {
            log(\"{ ;\" + i); // }
            continue;
        } else if (sum > limit) {
            int[] last = {1, 2};
            break;
        } else {
            sum += values[i];
        }
        while (sum % 2 == 1) {
            sum--;
            count++;
        }
    }
    return sum;
}",
    "void g(String text) throws IOException {
    do {
        try {
            switch (text.charAt(0)) {
            case 'a':
                if (strict) {
                    first();
                    return;
                }
                break;
            default:
                text = text.trim()
                    + suffix;
            }
        } catch (Failure e) {
        } finally {
            done();
        }
    } while (more());
}",
];

#[test]
fn each_slip_at_each_place_leaves_the_flow_and_is_named() {
    for (method, fault) in METHODS.into_iter().flat_map(|method| Fault::ALL.map(|fault| (method, fault))) {
        assert_eq!(graph(method).assumptions, []);
        for choice in 0..30 {
            let faulty = fault.seed(method, choice).unwrap();
            for text in [faulty.clone(), faulty.replace("    ", "\t").replace('\n', "\r\n")] {
                let found = graph(&text);
                assert_eq!(shape(&found), shape(&graph(method)), "{text}");
                assert!(!found.assumptions.is_empty(), "{text}");
            }
        }
    }
}

#[test]
fn a_literal_reading_keeps_a_slip_that_compiles() {
    let code = Code::new("if (a);\n    b();\nwhile (c)\n    d();\n    e();");
    let literal = code.only_graph(Reading::Literal).unwrap();
    assert!(shape(&literal).contains(&(1, 2, "false")) && shape(&literal).contains(&(3, 5, "false")));
    let lines: Vec<_> =
        code.only_graph(Reading::Intended).unwrap().assumptions.iter().map(|it| it.line).collect();
    assert_eq!(lines, [1, 3]);
}

#[test]
fn a_missing_brace_does_not_swallow_the_next_method() {
    let code = Code::new(
        "class A {\n  void f() {\n    if (a) {\n      b();\n    c();\n  }\n\n  void g(Map<K, V> m, final int... n) {\n    d();\n  }\n}",
    );
    let methods = code.methods();
    let found: Vec<_> = methods.iter().map(|it| (&*it.name, &*it.types, it.lines.clone())).collect();
    assert_eq!(found, [("f", "", 2..=6), ("g", "Map<K,V>,int...", 8..=10)]);
    let graph = code.graph(methods.first(), Reading::Intended).unwrap();
    assert_eq!((shape(&graph).contains(&(1, 3, "false")), graph.assumptions[0].line), (true, 4));
}

#[test]
fn any_text_has_a_graph_whose_edges_join_its_nodes() {
    let mut random = fastrand::Rng::with_seed(2);
    let words = "if else for while do switch case default try catch finally break yield throw new class synchronized f é \
                 ( ( ) ) { { } } ; ; : -> @ . , \" ' /* \\ throws [ ] < >";
    let words: Vec<_> = words.split(' ').chain(["\n", "\n    ", "\n        ", "void f() {"]).collect();
    for _ in 0..5000 {
        let text =
            Vec::from_iter((0..random.usize(..25)).map(|_| words[random.usize(..words.len())])).join(" ");
        let code = Code::new(&text);
        for method in code.methods().iter().map(Some).chain([None]) {
            let graph = code.graph(method, Reading::Intended).unwrap();
            assert!(graph.edges.iter().all(|edge| edge.from.max(edge.to) < graph.nodes.len()), "{text}");
        }
    }
    assert_eq!(Code::new(&"{\n".repeat(9000)).only_graph(Reading::Intended).unwrap_err().line, 201);
}

#[test]
fn a_variable_comes_from_its_last_assignment_on_each_path() {
    let text = "class A { void f(int p, List<X> xs) {\nint n = xs.size();\nif (p > this.limit)\nn = p;\nif (n == size)\ngo();\n} }";
    let (graph, source) = (graph(text), Source::parse(text));
    let paths = graph.paths_to(graph.node_at(6).unwrap(), 5, &source);
    assert_eq!(Vec::from_iter(paths.iter().map(|it| &it.lines[..])), [&[2, 3, 5, 6][..], &[2, 3, 4, 5, 6]]);
    let named = |uses: &[throwback_java::flow::Use]| {
        Vec::from_iter(uses.iter().map(|it| (it.name.clone(), it.origin.clone())))
    };
    let first = &paths[0].conditions[0];
    assert_eq!(first.branch.outcome, "false");
    assert_eq!(named(&first.variables), [("p".into(), Origin::Parameter), ("limit".into(), Origin::Field)]);
    let sources = paths.iter().map(|path| match &path.conditions[1].variables[0].origin {
        Origin::Assigned { line, from, .. } => (*line, named(from)),
        other => panic!("{other:?}"),
    });
    assert_eq!(
        Vec::from_iter(sources),
        [
            (2, vec![("xs.size()".into(), Origin::Call), ("xs".into(), Origin::Parameter)]),
            (4, vec![("p".into(), Origin::Parameter)])
        ]
    );
}

#[test]
fn paths_are_bounded_where_they_are_countless() {
    let text = format!("class A {{ void f() {{ {}\ngo(); }} }}", "if (a) b(); ".repeat(300));
    let graph = graph(&text);
    assert_eq!(graph.paths_to(graph.node_at(2).unwrap(), 2, &Source::parse(&*text)).len(), 2);
}
