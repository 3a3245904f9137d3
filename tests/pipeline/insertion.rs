//! The constraint of insert-only decoding, with the real compiler behind it.

use std::sync::Arc;

use throwback_engine::Constraint;
use throwback_eval::throws::{Retrofit, Scope};
use throwback_eval::{Decode, Settings};

use crate::fixture::*;

/// For a new method of `Account`, with this one test.
fn constraint(method: &str, test: &str) -> Arc<dyn Constraint> {
    let workspace = Workspace::solved();
    workspace.edit(
        ACCOUNT,
        "    public void withdraw",
        &format!("    {}\n\n    public void withdraw", method.replace('\n', "\n    ")),
    );
    workspace.edit(
        ACCOUNT_TEST,
        "new Account();",
        &format!("new Account();\n@Test void added() {{ {test} }}"),
    );
    let (mut settings, mut model) = (Settings::default(), Scripted::new(|_, _| Some(String::new())));
    (settings.n, settings.decode) = (1, Decode::Insert);
    let retrofit = Retrofit::find(&workspace.project(), &Scope::default(), &options(), &|_| {}).unwrap();
    retrofit.solve(&mut model, &settings, 1, &|_| {}).unwrap();
    model.requests[0].constraint.clone().unwrap()
}

/// How many of the first ten samples can give this answer.
fn writers(constraint: &dyn Constraint, code: &str) -> usize {
    let answer = format!("```java\n{code}\n```");
    (0..10)
        .filter(|sample| constraint.start(*sample).after(answer.as_bytes()).is_some_and(|end| end.is_end()))
        .count()
}

#[test]
fn names_are_the_compilers_and_a_checked_exception_is_imported_and_declared() {
    let constraint = constraint(
        "void merge(Account other, String[] notes) {\n    balance += other.balance;\n}",
        "assertThrows(java.io.IOException.class, () -> account.merge(account, new String[1]));",
    );
    let answer = |condition: &str, exception: &str| {
        format!(
            "import java.io.IOException;\n\nvoid merge(Account other, String[] notes) throws IOException {{\n    \
             if ({condition}) {{\n        throw new {exception};\n    }}\n    balance += other.balance;\n}}"
        )
    };
    for (condition, exception, is_allowed) in [
        ("other == this || other.getBalance() > Long.MAX_VALUE - balance", "IOException(\"no\")", true),
        ("notes[0].trim().isEmpty()", "IOException()", true),
        ("other.isEmpty()", "IOException()", false),
        ("notes.isEmpty()", "IOException()", false),
        ("notes[0].trim().getBalance() > 0", "IOException()", false),
        ("other.getBalance(1) > 0", "IOException()", false),
        ("other.deposit(1)", "IOException()", false),
        ("other == this", "IOException(1, 2, 3)", false),
        ("other == this", "IllegalStateException()", false),
    ] {
        assert_eq!(
            writers(&*constraint, &answer(condition, exception)) > 0,
            is_allowed,
            "{condition}: {exception}"
        );
    }
}

#[test]
fn what_escapes_is_caught_and_what_does_not_compile_is_mended() {
    let wrapped = |head: &str, statement: &str, caught: &str| {
        format!(
            "{head} {{\n    try {{\n        {statement}\n    }} catch ({caught} e) {{\n        throw new IllegalStateException(e);\n    }}\n}}"
        )
    };
    let test = "assertThrows(IllegalStateException.class, () -> account.read(\"a b\"));";
    let (head, parse, open) =
        ("Object read(String text)", "return Long.valueOf(text);", "return new java.net.URI(text);");
    let unchecked = constraint(&format!("{head} {{\n    {parse}\n}}"), test);
    assert!(writers(&*unchecked, &wrapped(head, parse, "NumberFormatException")) >= 2);
    let checked = constraint(&format!("{head} {{\n    {open}\n}}"), test);
    let answer =
        format!("import java.net.URISyntaxException;\n\n{}", wrapped(head, open, "URISyntaxException"));
    assert!(writers(&*checked, &answer) >= 5);
}
