//! The context in prompts, on methods that make it hard to gather.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;
use throwback_eval::throws::{mine, write_tasks};

use crate::fixture::*;

const SOURCES: [(&str, &str); 5] = [
    (
        "main/java/post/errors/Refused.java",
        "package post.errors;
         public class Refused extends Exception {
             public Refused(String why, int... codes) { super(why); }
             private Refused(long secret) {}
         }",
    ),
    (
        "main/java/post/Office.java",
        "package post;
         public abstract class Office<T> {
             protected T clerk;
             private int hiddenFromSubclasses;
             protected boolean isClosed() { return clerk == null; }
         }",
    ),
    ("main/java/post/Receipt.java", "package post; class Receipt { int getStatus() { return 500; } }"),
    (
        "main/java/post/Counter.java",
        r#"package post;
import post.errors.Refused;
import java.io.UncheckedIOException;
public class Counter extends Office<String> {
    static final int LIMIT = 20;
    final int length;
    enum Size { SMALL, LARGE }

    /** @throws IllegalArgumentException if the Javadoc is shown */
    Counter(String name) {
        if (name == null) throw new IllegalArgumentException();
        length = name.length();
    }

    int send(int grams) throws Refused {
        if (grams == 0) return 0;
        Receipt receipt = new Receipt();
        if (grams < receipt.getStatus()) return 1;
        throw new Refused("heavy");
    }

    static int price(Size size) {
        final int cents;
        if (size == Size.SMALL) {
            cents = 1;
        } else {
            throw new IllegalStateException();
        }
        return cents;
    }

    void read(java.io.Reader reader) {
        try {
            reader.read();
        } catch (java.io.IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}"#,
    ),
    (
        "test/java/post/CounterTest.java",
        r#"package post;
import org.junit.Test;
import post.errors.*;
public class CounterTest {
    @Test(expected = IllegalArgumentException.class) public void unnamed() { new Counter(null); }
    @Test(expected = Refused.class) public void badStatus() throws Exception { new Counter("a").send(900); }
    @Test public void light() throws Exception { new Counter("a").send(5); }
    @Test(expected = IllegalStateException.class) public void large() { Counter.price(Counter.Size.LARGE); }
    @Test(expected = RuntimeException.class) public void closed() { new Counter("a").read(new java.io.PipedReader()); }
}"#,
    ),
];

/// By the name of the prompt and then of the method.
static PROMPTS: LazyLock<HashMap<(&str, String), String>> = LazyLock::new(|| {
    let (project, files) = (folder("post"), folder("post prompts"));
    write(&project.join("pom.xml"), pom(JAVA_8, JUNIT_4));
    SOURCES
        .iter()
        .for_each(|(file, text)| write(&project.join("src").join(file), text.replace('\n', "\r\n")));
    let (tasks, output) = (files.join("tasks.jsonl"), files.join("prompts.jsonl"));
    write_tasks(&tasks, &mine(&JUDGE, &project, &|_| {}).unwrap().tasks).unwrap();
    let prompts = ["excoder", "full"].into_iter().flat_map(|name| {
        assert_eq!(throwback_eval::write_prompts(&tasks, Some(name), &options(), &output).unwrap(), 4);
        throwback_eval::jsonl::read_all::<Value>(&output).unwrap().into_iter().map(move |line| {
            let method = line["id"].as_str().unwrap().split(['#', '(']).nth(1).unwrap().to_owned();
            ((name, method), line["messages"][0]["content"].as_str().unwrap().to_owned())
        })
    });
    prompts.collect()
});

#[track_caller]
fn check(prompt: &'static str, method: &str, shown: &[&str], hidden: &[&str]) {
    let text = &PROMPTS[&(prompt, method.to_owned())];
    shown.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
    hidden.iter().for_each(|part| assert!(!text.contains(part), "`{part}` in:\n{text}"));
}

#[test]
fn symbols_are_those_that_the_method_can_use() {
    let shown =
        ["String clerk\n", "boolean isClosed()\n", "static int LIMIT = 20\n", "static Counter.Size LARGE\n"];
    check("excoder", "send", &shown, &["hiddenFromSubclasses", "getStatus()\n", "hashCode", "$"]);
    check(
        "excoder",
        "price",
        &["LIMIT", "// post.Counter.Size, the type of size"],
        &["isClosed", "int length"],
    );
    check("full", "send", &["Members of `receipt`: `int getStatus()`."], &["LARGE"]);
}

#[test]
fn an_exception_is_resolved_as_the_test_names_it() {
    let shown = ["`post.errors.Refused`, a checked exception,", "Refused(String why, int... codes)"];
    check("excoder", "send", &shown, &["secret"]);
    check("full", "send", &["`post.errors.Refused` is checked"], &[]);
}

#[test]
fn tests_run_on_constructors_and_on_methods_that_do_not_compile() {
    check(
        "excoder",
        "Counter",
        &["name.length(); // run by unnamed; throws NullPointerException in unnamed"],
        &[],
    );
    check(
        "excoder",
        "send",
        &["new Receipt(); // run by badStatus\n", "} // run by badStatus\n"],
        &["// throws", "; throws"],
    );
    check("excoder", "price", &["cents = 1;\n", "return cents; // run by large\n"], &[]);
    check("full", "read", &["the line `reader.read();` now throws IOException."], &[]);
}

#[test]
fn normal_tests_are_shown_and_nothing_of_the_reference_is() {
    check("excoder", "send", &["void light()"], &["heavy"]);
    for prompt in ["excoder", "full"] {
        check(prompt, "Counter", &[], &["Javadoc", "name == null"]);
        check(prompt, "read", &[], &["Unchecked"]);
    }
}
