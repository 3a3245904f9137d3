//! Generated tests, the tier that they decide, and what they show of answers that pass the user's tests.

use std::path::Path;

use throwback_eval::records::Difference::{self, *};
use throwback_eval::records::{Outcome, Tier};
use throwback_eval::throws::{Candidate, Generators, Task, add_tool_tests, read_tasks, write_tasks};

use crate::fixture::*;

fn with_tool_tests(project: &Path, generators: &Generators) -> Task {
    let mut tasks = [take_task(project, &[])];
    add_tool_tests(&JUDGE, &mut tasks, generators, &|_| {}).unwrap();
    let file = project.with_extension(format!("{}.jsonl", generators.folders.len()));
    write_tasks(&file, &tasks).unwrap();
    read_tasks(&file).unwrap().remove(0)
}

#[track_caller]
fn check_difference(
    task: &Task,
    candidate: &Candidate,
    reached: Tier,
    difference: Difference,
    evidence: &str,
) {
    let judgement = JUDGE.judge(task, candidate);
    assert_eq!((judgement.reached, judgement.difference()), (reached, Some(difference)), "{judgement:?}");
    assert_eq!(judgement.outcome, if reached == Tier::Tools { Outcome::Pass } else { Outcome::TestFailure });
    assert!(judgement.metrics["evidence"].as_str().unwrap().contains(evidence), "{judgement:?}");
}

#[test]
fn each_kind_of_wrong_answer_is_named_with_what_shows_it() {
    let guard = |condition: &str| take(&format!("if ({condition}) throw new IllegalStateException();"));
    for project in [&*SHOP_4, &*SHOP_5] {
        let task = with_tool_tests(project, &Generators::default());
        assert!(task.tool_test_counts["builtin"] > 3, "{:#?}", task.tool_tests);
        check_difference(&task, &guard("count < amount"), Tier::Tools, NoDifferenceFound, "");
        check_difference(
            &task,
            &guard("amount == count + 1"),
            Tier::User,
            TooLenient,
            "take(2); // the reference throws",
        );
        check_difference(&task, &guard("amount > count || amount < 0"), Tier::Tools, TooStrict, "take(-1);");
        check_difference(&task, &guard("amount == 2 || amount < 0"), Tier::User, WrongHandling, "returns");
        let other_type =
            take(&format!("if (amount == Integer.MAX_VALUE) throw new IllegalArgumentException(); {GUARD}"));
        check_difference(
            &task,
            &other_type,
            Tier::User,
            WrongHandling,
            "not java.lang.IllegalArgumentException",
        );
        let rewritten = Candidate::new(
            take(GUARD).method.replace("count -= amount;", "count = count - amount;"),
            Vec::new(),
        );
        assert_eq!(JUDGE.judge(&task, &rewritten).metrics["evidence"], "count -= amount ;");
        assert_eq!(JUDGE.judge(&task, &rewritten).difference(), Some(DestroyedCode));
    }
}

#[test]
fn a_hang_on_a_generated_input_fails_the_tier_and_no_other() {
    let task = with_tool_tests(&SHOP_4, &Generators::default());
    let judgement = JUDGE.judge(&task, &take(&format!("while (amount == 3) {{}} {GUARD}")));
    check(judgement, Outcome::TestFailure, Tier::User, "no progress");
}

#[test]
fn another_tools_tests_give_their_inputs_without_their_scaffolding() {
    let tests = folder("evosuite tests");
    let text = "package shop;
        import static org.evosuite.runtime.EvoAssertions.*;
        import java.util.BitSet;
        public class Stock_ESTest extends Stock_ESTest_scaffolding {
            @Test(timeout = 4000) public void test0() throws Throwable {
                BitSet bitSet0 = new BitSet(); Stock stock0 = new Stock(bitSet0.length());
                try { stock0.take(4711); fail(\"Expecting exception\"); }
                catch (IllegalStateException e) { verifyException(\"shop.Stock\", e); }
            }
            @Test public void test1() throws Throwable { Stock stock0 = mock(Stock.class); stock0.take(1); }
            @Test public void test2() throws Throwable { new Stock(Stock.sales++).take(1); }
        }";
    write(&tests.join("shop/Stock_ESTest.java"), text.replace('\n', "\r\n"));
    let mut generators = Generators::default();
    generators.folders.push(tests);
    for project in [&*SHOP_4, &*SHOP_5] {
        let task = with_tool_tests(project, &generators);
        let lenient = take("if (amount > count && amount != 4711) throw new IllegalStateException();");
        check_difference(&task, &lenient, Tier::User, TooLenient, "stock0.take(4711);");
        assert!(task.tool_tests.iter().all(|test| !test.input.contains("mock(")));
        assert!(task.tool_test_counts["evosuite"] >= 1);
    }
}
