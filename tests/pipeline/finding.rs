//! Retrofitting with no hint of the methods, and what comes with the patch.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use throwback_eval::Settings;
use throwback_eval::throws::{Attempt, Retrofit, Scope};

use crate::fixture::*;

const TILL: &str = "src/main/java/example/bank/Till.java";
const FEE: &str = "example.bank.Till#fee(int)";

fn add_tests(workspace: &Workspace, tests: &str) {
    workspace.edit(ACCOUNT_TEST, "new Account();", &format!("new Account();\n{tests}"));
}

/// `deposit` lacks a guard, and `fee` its last throw. `pay` only passes its argument on, and two tests are simply wrong.
fn three_methods() -> Workspace {
    let workspace = Workspace::example();
    let till = "package example.bank;\n\nclass Till {\n    static int fee(int kind) {\n        if (kind == 1) {\n            \
                return 5;\n        }\n    }\n}\n";
    fs::write(workspace.project().join(TILL), till).unwrap();
    workspace.edit(
        ACCOUNT,
        "    public void withdraw",
        "    void pay(long sum) {\n        deposit(sum);\n    }\n\n    public void withdraw",
    );
    add_tests(
        &workspace,
        "@Test void knownFee() { assertEquals(5, Till.fee(1)); }
         @Test void unknownFee() { assertThrows(java.util.NoSuchElementException.class, () -> Till.fee((int) account.getBalance())); }
         @Test void negativePay() { assertThrows(IllegalArgumentException.class, () -> account.pay(-1)); }
         @Test void wrongSum() { assertEquals(1, account.getBalance()); }
         @Test void wrongStart() {
             assertEquals(1, account.getBalance());
             assertThrows(IllegalStateException.class, () -> account.withdraw(2));
         }",
    );
    workspace
}

fn solve(workspace: &Workspace, n: u32, repair: u32, model: &mut Scripted) -> Attempt {
    let mut settings = Settings::default();
    (settings.n, settings.repair) = (n, repair);
    let retrofit = Retrofit::find(&workspace.project(), &Scope::default(), &options(), &|_| {}).unwrap();
    retrofit.solve(model, &settings, 1, &|_| {}).unwrap()
}

fn added(attempt: &Attempt) -> Vec<&str> {
    let lines = attempt.patch.as_ref().unwrap().diff_text().lines().filter(|line| !line.starts_with("+++"));
    lines.filter_map(|line| line.strip_prefix('+')).map(str::trim).filter(|line| !line.is_empty()).collect()
}

#[test]
fn each_failing_exception_test_leads_to_its_method_and_other_failures_are_left_alone() {
    let (code, stdout, stderr) = three_methods().throwback(&["retrofit", "my bank", "--list", "--json"]);
    let found: Value = serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("{stderr}"));
    let names =
        |list: &Value, field| Value::from_iter(list.as_array().unwrap().iter().map(|it| it[field].clone()));
    assert_eq!(names(&found["methods"], "id"), json!([DEPOSIT, "example.bank.Account#pay(long)", FEE]));
    assert_eq!(names(&found["methods"], "compiles"), json!([true, true, false]));
    let others = ["wrongStart", "wrongSum"].map(|name| format!("example.bank.AccountTest#{name}"));
    assert_eq!((code, names(&found["other_failures"], "test")), (1, json!(others)));
}

#[test]
fn one_patch_serves_several_files_and_a_caller_is_not_guarded_twice() {
    let workspace = three_methods();
    let mut model = Scripted::new(|id, _| {
        match id {
        DEPOSIT => Some(deposit(GUARD)),
        FEE => Some(
            "import java.util.NoSuchElementException;\nstatic int fee(int kind) {\n    if (kind == 1) {\n        return 5;\n    }\n    \
             throw new NoSuchElementException();\n}"
                .into(),
        ),
        _ => panic!("{id}"),
    }
    });
    let attempt = solve(&workspace, 1, 0, &mut model);
    assert_eq!(
        added(&attempt),
        [GUARD, "import java.util.NoSuchElementException;", "throw new NoSuchElementException();"]
    );
    let states: Vec<_> = attempt.methods.iter().map(|method| (method.is_solved, method.is_changed)).collect();
    assert_eq!(states, [(true, true), (true, false), (true, true)]);
    assert_eq!((attempt.tests, attempt.unsolved_tests.len(), attempt.set_aside.len()), (8, 0, 2));

    let before = fs::read(workspace.project().join(ACCOUNT)).unwrap();
    workspace.edit(TILL, "return 5", "return 6");
    assert!(
        attempt.patch.unwrap().apply().unwrap_err().to_string().contains("Till.java has changed meanwhile")
    );
    assert_eq!(fs::read(workspace.project().join(ACCOUNT)).unwrap(), before);
}

#[test]
fn an_ordinary_compile_error_is_not_hidden_by_a_placeholder() {
    let workspace = Workspace::example();
    workspace.edit(
        ACCOUNT,
        "    public void withdraw",
        "    void typo() { balanse = 0; }\n    public void withdraw",
    );
    workspace.assert_refused(&["retrofit", "my bank", "--list"], "Account.java:15: cannot find symbol");
}

#[test]
fn the_guards_of_failed_samples_are_recombined_without_the_model() {
    let workspace = Workspace::example();
    add_tests(
        &workspace,
        "@Test void limits() {
             assertThrows(IllegalArgumentException.class, () -> account.deposit(-9));
             assertThrows(ArithmeticException.class, () -> account.deposit(9000));
         }",
    );
    const LIMIT: &str = "if (amount > 5000) throw new ArithmeticException();";
    let mut model = Scripted::new(|_, sample| {
        Some(match sample {
            0 => deposit(&GUARD.replace("< 0", "< 0 || amount == 1")),
            _ => deposit(&format!("{}\n    {LIMIT}", GUARD.replace("< 0", "< 50"))),
        })
    });
    let attempt = solve(&workspace, 2, 4, &mut model);
    assert_eq!((added(&attempt), model.requests.len()), (vec![GUARD, LIMIT], 1));
}

#[test]
fn a_repair_batch_shows_the_model_its_best_failure() {
    let mut model = Scripted::new(|_, sample| Some(deposit(["oops();", "", GUARD, GUARD][sample as usize])));
    assert_eq!(added(&solve(&Workspace::example(), 2, 1, &mut model)), [GUARD]);
    let told = format!("{:?}", model.requests[1].prompt);
    assert!(told.contains("This test still fails") && !told.contains("oops"), "{told}");
}

#[test]
fn what_the_tests_leave_open_is_shown_with_a_test_that_passes_on_the_patch() {
    let workspace = Workspace::example();
    let mut model = Scripted::new(|_, sample| {
        Some(deposit(&GUARD.replace(
            "< 0",
            ["<= 0 || amount == 77", "< 0 || amount > 900 || amount == 55"][sample as usize],
        )))
    });
    let attempt = solve(&workspace, 2, 0, &mut model);
    assert_eq!(added(&attempt), [GUARD.replace('<', "<=")]);
    let method = &attempt.methods[0];
    assert!(
        method.warnings.len() == 1 && method.warnings[0].contains("`amount == 77`"),
        "{:?}",
        method.warnings
    );
    let open = method.disagreements.iter().find(|it| it.input == "account.deposit(0L);").unwrap();
    assert_eq!(
        (open.throws.as_deref(), &open.rival_throws),
        (Some("java.lang.IllegalArgumentException"), &None)
    );

    add_tests(&workspace, &open.test);
    let list =
        || workspace.throwback(&["retrofit", "my bank", "--list", "--test", "AccountTest", "--json"]).1;
    assert!(list().contains("testDepositBoundary"));
    attempt.patch.unwrap().apply().unwrap();
    assert!(list().contains(r#""passing_tests": 6"#));
}

#[test]
fn a_method_that_no_test_sees_return_gets_a_warning() {
    let workspace = Workspace::solved();
    workspace.edit(
        ACCOUNT,
        "    public void withdraw",
        "    void close() {\n        balance = 0;\n    }\n\n    public void withdraw",
    );
    add_tests(
        &workspace,
        "@Test void closing() { assertThrows(IllegalStateException.class, account::close); }",
    );
    let mut model = Scripted::new(|_, _| {
        Some(
            "void close() {\n    if (balance >= 0) throw new IllegalStateException();\n    balance = 0;\n}"
                .into(),
        )
    });
    let attempt = solve(&workspace, 1, 0, &mut model);
    assert!(attempt.methods[0].warnings[0].starts_with("No test sees `close` return"));
}

#[test]
fn a_change_that_only_the_whole_suite_shows_to_be_wrong_is_left_out() {
    let workspace = Workspace::example();
    // What a class does before its tests is credited to none of them.
    let other = "package example.bank; class OpeningTest {
        @org.junit.jupiter.api.BeforeAll static void open() { new Account().deposit(7); }
        @org.junit.jupiter.api.Test void opens() {} }";
    fs::write(workspace.project().join(ACCOUNT_TEST.replace("Account", "Opening")), other).unwrap();
    let mut model =
        Scripted::new(|_, _| Some(deposit(&GUARD.replace("amount < 0", "(amount < 0 || amount == 7)"))));
    let attempt = solve(&workspace, 1, 0, &mut model);
    assert_eq!((attempt.patch.is_none(), attempt.unsolved_tests.len()), (true, 2));
    assert!(attempt.methods[0].warnings[0].contains("OpeningTest#opens"), "{:?}", attempt.methods[0]);
}

/// Each process whose command line names `marker`.
fn processes(marker: &str) -> Vec<String> {
    let lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines
        .map(|line| String::from_utf8_lossy(&line).into_owned())
        .filter(|line| line.contains(marker))
        .collect()
}

#[test]
fn a_kill_leaves_the_project_as_it_was_and_no_jvm_behind() {
    let workspace = Workspace::example();
    add_tests(&workspace, "@Test void spins() { while (true) {} }");
    let (cache, before) =
        (workspace.path("cache"), throwback_java::project_hash(&workspace.project()).unwrap());
    let marker = cache.to_str().unwrap();
    for victim in ["plexus.classworlds", "throwback.Worker"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throwback"));
        command.arg("retrofit").arg(workspace.project()).arg("--write").env("THROWBACK_CACHE", &cache);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        while !processes(marker).iter().any(|line| line.contains(victim)) {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(20));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let start = Instant::now();
        while !processes(marker).is_empty() {
            assert!(start.elapsed() < Duration::from_secs(60), "{:?}", processes(marker));
            std::thread::sleep(Duration::from_millis(20));
        }
        let models = fs::read_dir(cache.join("projects"))
            .unwrap()
            .flatten()
            .map(|it| it.path().join("tree/target/test-classes"));
        assert_eq!(
            models.filter(|it| it.exists()).count(),
            usize::from(victim == "throwback.Worker"),
            "Maven must not go on"
        );
        assert_eq!(throwback_java::project_hash(&workspace.project()).unwrap(), before);
        assert_eq!(fs::read_dir(workspace.project()).unwrap().count(), 2);
    }
}
