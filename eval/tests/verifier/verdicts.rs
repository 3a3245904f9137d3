use throwback_eval::records::Outcome::{CompileError, HarnessError, TestFailure};
use throwback_eval::records::Tier;
use throwback_eval::throws::{Candidate, Judge};

use crate::fixture::*;

#[test]
fn each_tier_is_told_apart_with_either_junit() {
    for project in [&*SHOP_4, &*SHOP_5] {
        let task = take_task(project, &["takes"]);
        let judge = |code| JUDGE.judge(&task, &take(code));
        check_passes(judge(GUARD));
        check(
            judge("if (amount > stock) throw new Error();"),
            CompileError,
            Tier::None,
            "Stock.java:34: cannot find",
        );
        check(judge(""), TestFailure, Tier::Compiled, "shop.StockTest#refusesTooMuch");
        check(judge("if (amount > count) throw new Error();"), TestFailure, Tier::Compiled, "refusesTooMuch");
        // With JUnit 5, this fails only the second of three cases.
        let too_strict = "if (amount == 2) throw new IllegalStateException();";
        check(judge(too_strict), TestFailure, Tier::Exceptional, "shop.StockTest#takes");
    }
}

#[test]
fn a_fresh_jvm_gives_the_same_verdicts() {
    let mut options = options();
    options.fresh_jvm = true;
    let (fresh, task) = (Judge::new(&options).unwrap(), take_task(&SHOP_4, &["takes"]));
    for candidate in [take(GUARD), take("")] {
        assert_eq!(fresh.judge(&task, &candidate), JUDGE.judge(&task, &candidate));
    }
}

#[test]
fn a_skipped_test_is_no_pass() {
    let abort = format!("{GUARD} if (count == 50) return 0;");
    let judgement = JUDGE.judge(&take_task(&SHOP_5, &["takesIfAble"]), &take(&abort));
    check(judgement, TestFailure, Tier::Exceptional, "takesIfAble: skipped");
    for project in [&*SHOP_4, &*SHOP_5] {
        for (test, detail) in [("isSwitchedOff", "skipped"), ("isMisspelt", "did not run")] {
            let task = retrofit_task(project, "take", &[test], &[]);
            check(JUDGE.judge(&task, &take(GUARD)), TestFailure, Tier::Compiled, detail);
        }
    }
}

#[test]
fn a_failed_class_set_up_or_tear_down_fails_its_tests() {
    for count in [77, 88] {
        let candidate = take(&format!("{GUARD} if (count == {count}) return -1;"));
        check(
            JUDGE.judge(&take_task(&SHOP_5, &["takes"]), &candidate),
            TestFailure,
            Tier::Compiled,
            "but was: <-1>",
        );
    }
}

#[test]
fn tests_find_what_surefire_would_give_them() {
    assert_eq!(JUDGE.baseline(&take_task(&SHOP_5, &["findsItsSurroundings"])).unwrap().set_aside, []);
}

#[test]
fn normal_tests_that_fail_on_the_reference_are_set_aside() {
    let task = take_task(&SHOP_4, &["isBroken", "isSwitchedOff", "takes"]);
    let baseline = JUDGE.baseline(&task).unwrap();
    let tests: Vec<_> = baseline.set_aside.iter().map(|aside| aside.test.as_str()).collect();
    assert_eq!(tests, ["shop.StockTest#isBroken", "shop.StockTest#isSwitchedOff"]);
    check_passes(JUDGE.judge(&task, &take(GUARD)));
}

#[test]
fn a_normal_test_that_flakes_on_the_reference_is_set_aside() {
    let judge = Judge::new(&options()).unwrap();
    let baseline = judge.baseline(&take_task(&SHOP_4, &["passesOncePerJvm", "takes"])).unwrap();
    let [aside] = baseline.set_aside.as_slice() else { panic!("{:?}", baseline.set_aside) };
    assert!(aside.test.ends_with("passesOncePerJvm") && aside.reason.starts_with("flaky"), "{aside:?}");
}

#[test]
fn a_task_that_is_wrong_is_not_the_models_failure() {
    let mut unsolvable = take_task(&SHOP_4, &[]);
    unsolvable.exceptional_tests = vec!["shop.StockTest#isBroken".into()];
    check(JUDGE.judge(&unsolvable, &take(GUARD)), HarnessError, Tier::None, "the reference does not pass");
    let mut stale = take_task(&SHOP_4, &[]);
    stale.project_hash = "0".into();
    check(JUDGE.judge(&stale, &take(GUARD)), HarnessError, Tier::None, "mine it again");
}

#[test]
fn a_new_checked_exception_is_an_error_where_it_breaks_a_caller() {
    let with_throws = |method: &str, exception: &str| {
        let method = method.replacen(") {", &format!(") throws {exception} {{"), 1);
        Candidate::new(method, vec!["java.io.IOException".into()])
    };
    let task = take_task(&SHOP_4, &["takes"]);
    check_passes(JUDGE.judge(&task, &with_throws(&take(GUARD).method, "IllegalStateException")));

    let task = retrofit_task(&SHOP_4, "unit", &["knowsOneUnit"], &[]);
    let judgement = JUDGE.judge(&task, &with_throws(&task.reference, "IOException"));
    check(judgement, CompileError, Tier::None, "src/main/java/shop/Till.java:6: unreported exception");

    let task = retrofit_task(&SHOP_4, "entry", &["hasNoEntry"], &[]);
    let judgement = JUDGE.judge(&task, &with_throws(&task.reference, "IOException"));
    check(judgement, CompileError, Tier::None, "src/test/java/shop/StockTest.java");

    // No test of this project calls it, so its dependants compile again and still pass.
    let task = retrofit_task(&SHOP_5, "entry", &["refusesTooMuch"], &["takes"]);
    check_passes(JUDGE.judge(&task, &with_throws(&task.reference, "IOException")));
}

#[test]
fn main_code_cannot_see_test_libraries() {
    let candidate = take(&format!("{GUARD} org.junit.Assert.assertTrue(true);"));
    check(JUDGE.judge(&take_task(&SHOP_4, &["takes"]), &candidate), CompileError, Tier::None, "org.junit");
}
