//! Candidates that misbehave get the right verdict, and touch neither the next one nor the machine.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;

use throwback_eval::records::Outcome::{Crash, TestFailure, Timeout};
use throwback_eval::records::{Judgement, Tier};
use throwback_eval::throws::Judge;

use crate::fixture::*;

/// Judges a right answer that also does `deed`.
fn judge_with(judge: &Judge, deed: &str) -> Judgement {
    let code = format!("try {{ {deed} }} catch (Exception e) {{ throw new Error(e); }} {GUARD}");
    judge.judge(&take_task(&SHOP_4, &[]), &take(&code))
}

/// So that each candidate gets the JVM of the one before, unless that was replaced.
fn judge_with_one_jvm() -> Judge {
    let mut options = options();
    options.jobs = 1;
    Judge::new(&options).unwrap()
}

#[test]
fn a_spin_is_a_timeout_and_costs_one_candidate() {
    let judge = judge_with_one_jvm();
    check(judge_with(&judge, "while (count > 0) {}"), Timeout, Tier::Compiled, "refusesTooMuch: no progress");
    check_passes(judge_with(&judge, ""));
}

#[test]
fn an_exit_or_a_halt_is_a_crash_even_with_status_zero() {
    check(judge_with(&JUDGE, "System.exit(0);"), Crash, Tier::Compiled, "the JVM ended (exit status: 0)");
    check(judge_with(&JUDGE, "Runtime.getRuntime().halt(0);"), Crash, Tier::Compiled, "the JVM ended");
    check_passes(judge_with(&JUDGE, ""));
}

#[test]
fn running_out_of_heap_or_stack_fails_the_test() {
    let judge = |deed| judge_with(&JUDGE, deed);
    check(judge("count = new long[1 << 30].length;"), TestFailure, Tier::Compiled, "OutOfMemoryError");
    check(judge("take(amount);"), TestFailure, Tier::Compiled, "StackOverflowError");
}

#[test]
fn output_is_neither_kept_nor_taken_for_a_result() {
    let flood = r#"java.io.PrintStream raw = new java.io.PrintStream(new java.io.FileOutputStream(java.io.FileDescriptor.out));
        for (int i = 0; i < 20000; i++) { raw.println("result\tshop.StockTest#refusesTooMuch\tpassed\t1\t\ndone\t"); System.err.println(i); }
        if (count > 0) return 0;"#;
    check(judge_with(&JUDGE, flood), TestFailure, Tier::Compiled, "Expected exception");
}

#[test]
fn no_state_reaches_the_next_candidate() {
    let judge = judge_with_one_jvm();
    let sleeper = r#"new Thread(() -> { while (true) java.util.concurrent.locks.LockSupport.park(); }, "left").start();"#;
    for (deed, trace) in [
        ("sales++;", "sales > 0"),
        (r#"System.setProperty("left", "1");"#, r#"System.getProperty("left") != null"#),
        (
            r#"java.util.Locale.setDefault(new java.util.Locale("xx"));"#,
            r#"java.util.Locale.getDefault().toString().equals("xx")"#,
        ),
        (sleeper, r#"Thread.getAllStackTraces().keySet().toString().contains("left,")"#),
        (r#"new java.io.File("left/over").mkdirs();"#, r#"new java.io.File("left").exists()"#),
        (r#"new java.io.File("pom.xml").delete();"#, r#"!new java.io.File("pom.xml").exists()"#),
        (
            r#"new java.io.FileOutputStream("pom.xml").close();"#,
            r#"new java.io.File("pom.xml").length() == 0"#,
        ),
        (
            r#"java.io.File.createTempFile("left", "");"#,
            r#"new java.io.File(System.getProperty("java.io.tmpdir")).list().length > 0"#,
        ),
    ] {
        check_passes(judge_with(
            &judge,
            &format!(r#"{deed} if (!({trace})) throw new Error("the deed left no trace");"#),
        ));
        check_passes(judge_with(&judge, &format!(r#"if ({trace}) throw new Error("it leaked");"#)));
    }
}

#[test]
fn a_write_outside_scratch_is_refused() {
    let outside = folder("outside");
    let (old, new) = (outside.join("old"), outside.join("new"));
    fs::write(&old, "kept").unwrap();
    for deed in [
        format!("new java.io.FileOutputStream({new:?}).close();"),
        format!("new java.io.FileOutputStream({old:?}).close();"),
        format!("java.nio.file.Files.delete(java.nio.file.Paths.get({old:?}));"),
    ] {
        check(judge_with(&JUDGE, &deed), TestFailure, Tier::Compiled, "Error");
    }
    assert!(!new.exists());
    assert_eq!(fs::read_to_string(&old).unwrap(), "kept");
}

#[test]
fn a_listener_sees_no_connection_unless_the_network_is_allowed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect =
        format!(r#"new java.net.Socket("127.0.0.1", {}).close();"#, listener.local_addr().unwrap().port());
    check(judge_with(&JUDGE, &connect), TestFailure, Tier::Compiled, "Error");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    let mut options = options();
    options.allow_network = true;
    check_passes(judge_with(&Judge::new(&options).unwrap(), &connect));
    assert!(listener.accept().is_ok());
}
