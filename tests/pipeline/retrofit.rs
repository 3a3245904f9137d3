//! Retrofitting the example, with a scripted model.

use std::fs;
use std::process::Command;

use throwback_eval::records::Outcome;
use throwback_eval::throws::{Attempt, Retrofit};
use throwback_eval::{Error, Settings};

use crate::fixture::*;

fn prepare(workspace: &Workspace, method: &str, tests: &[&str]) -> Result<Option<Retrofit>, Error> {
    let tests: Vec<_> = tests.iter().map(|test| test.to_string()).collect();
    Retrofit::prepare(&workspace.project(), method, &tests, None, &options(), &|_| {})
}

fn solve(retrofit: &Retrofit, n: u32, model: &mut Scripted) -> Attempt {
    let mut settings = Settings::default();
    settings.n = n;
    retrofit.solve(model, &settings, 3, &|_| {}).unwrap()
}

#[test]
fn batches_go_on_until_one_passes_and_its_simplest_faithful_candidate_wins() {
    let workspace = Workspace::example();
    let before = fs::read(workspace.project().join(ACCOUNT)).unwrap();
    let retrofit = prepare(&workspace, "deposit", &[]).unwrap().unwrap();
    let mut model = Scripted::new(|_, sample| {
        Some(match sample {
            0 => deposit(&GUARD.replace("< 0", "< 2")),
            1..=3 => deposit(""),
            4 | 5 => deposit(&GUARD.replace("< 0", "< 0 || amount > 5000")),
            // It would pass, but it rewrites the existing statement.
            6 => deposit(GUARD).replace("+= amount", "-= -amount"),
            _ => deposit(GUARD),
        })
    });
    let attempt = solve(&retrofit, 4, &mut model);
    assert_eq!(model.asked(), [(DEPOSIT, &[0, 1, 2, 3][..]), (DEPOSIT, &[4, 5, 6, 7])]);
    let outcomes: Vec<_> = attempt.judgements.iter().map(|judgement| judgement.outcome).collect();
    assert_eq!(outcomes[..4], [Outcome::TestFailure; 4]);
    assert_eq!(outcomes[4..], [Outcome::Pass, Outcome::Pass, Outcome::NoCode, Outcome::Pass]);
    assert_eq!(attempt.tests, 5);

    let patch = attempt.patch.unwrap();
    let diff = String::from_utf8(patch.diff().to_vec()).unwrap();
    let changes: Vec<_> = diff.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(
        changes,
        [format!("--- a/{ACCOUNT}"), format!("+++ b/{ACCOUNT}"), format!("+        {GUARD}")]
    );
    assert_eq!(fs::read(workspace.project().join(ACCOUNT)).unwrap(), before);
    assert_eq!(fs::read_dir(workspace.project()).unwrap().count(), 2, "only pom.xml and src");

    let mut hopeless = Scripted::new(|_, _| Some(deposit("")));
    assert!(solve(&retrofit, 1, &mut hopeless).patch.is_none());
    assert_eq!(hopeless.requests.len(), 3);

    workspace.edit(ACCOUNT, "cents", "pence");
    assert!(patch.apply().unwrap_err().to_string().contains("has changed meanwhile"));
}

#[test]
fn a_patch_keeps_latin_1_crlf_tabs_and_comments() {
    let workspace = Workspace::example();
    workspace.edit("pom.xml", ">UTF-8<", ">ISO-8859-1<");
    workspace.edit(ACCOUNT, "balance += amount;", "// Crédit.\n        balance += amount;");
    let path = workspace.project().join(ACCOUNT);
    let text = fs::read_to_string(&path).unwrap().trim_end().replace("    ", "\t").replace('\n', "\r\n");
    let latin_1 = |text: &str| text.chars().map(|c| u8::try_from(c).unwrap()).collect::<Vec<_>>();
    fs::write(&path, latin_1(&text)).unwrap();

    let retrofit =
        prepare(&workspace, "Account.deposit(long)", &["depositRejectsNegativeAmount"]).unwrap().unwrap();
    let mut model = Scripted::new(|_, _| {
        let guard = "if (amount < 0) {\n        throw new InvalidParameterException(\"négatif\");\n    }";
        Some(deposit(guard).replace("public", "import java.security.InvalidParameterException;\npublic"))
    });
    let attempt = solve(&retrofit, 1, &mut model);
    assert_eq!(attempt.set_aside[0].test, "example.bank.AccountTest#rejectedDepositLeavesBalanceUnchanged");
    let guard = "if (amount < 0) {\r\n\t\t\tthrow new InvalidParameterException(\"négatif\");\r\n\t\t}";
    let expected = (text.replace("// Cr", &format!("{guard}\r\n\t\t// Cr")))
        .replace("/** A", "import java.security.InvalidParameterException;\r\n\r\n/** A");

    let patch = attempt.patch.unwrap();
    patch.apply().unwrap();
    assert_eq!(fs::read(&path).unwrap(), latin_1(&expected));

    fs::write(&path, latin_1(&text)).unwrap();
    fs::write(workspace.path("fix.patch"), patch.diff()).unwrap();
    let git = Command::new("git").args(["apply", "../fix.patch"]).current_dir(workspace.project()).output();
    let Ok(git) = git else { return eprintln!("git is not installed, so the diff was not applied") };
    assert!(git.status.success(), "{git:?}");
    assert_eq!(fs::read(&path).unwrap(), latin_1(&expected));
}

#[test]
fn a_method_that_lacks_its_last_throw_need_not_compile() {
    let workspace = Workspace::solved();
    workspace.edit(ACCOUNT, "return balance;", "if (balance < 1000) return balance;");
    let test = "@Test void overflow() { account.deposit(1000); assertThrows(ArithmeticException.class, account::getBalance); }";
    workspace.edit(ACCOUNT_TEST, "new Account();", &format!("new Account();\n{test}"));
    let retrofit = prepare(&workspace, "getBalance", &[]).unwrap().unwrap();
    let mut model = Scripted::new(|_, _| {
        Some("public long getBalance() {\n  if (balance < 1000) return balance;\n  throw new ArithmeticException();\n}".into())
    });
    let attempt = solve(&retrofit, 1, &mut model);
    assert_eq!((attempt.patch.is_some(), attempt.tests), (true, 6));
}
