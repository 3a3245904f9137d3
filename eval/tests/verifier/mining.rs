use throwback_eval::records::{Outcome, Tier};
use throwback_eval::throws::{Candidate, Filter, mine};

use crate::fixture::*;

#[test]
fn every_throwing_method_that_is_reached_is_a_task_or_has_its_reason() {
    let mined = mine(&JUDGE, &SHOP_4, &|_| {}).unwrap();
    let tasks: Vec<_> =
        mined.tasks.iter().map(|task| (task.id.as_str(), task.exceptional_tests.join(" "))).collect();
    let expected = [
        ("shop.Stock#Stock(String, int)", "shop.StockTest#needsAName"),
        ("shop.Stock#take(int)", "shop.BulkStockTest#refusesTooMuch shop.StockTest#refusesTooMuch"),
        ("shop.Stock#take(String)", "shop.StockTest#refusesWords"),
        ("shop.Stock#unit(int)", "shop.StockTest#knowsOneUnit"),
        ("shop.Stock$Shelf#place(Object)", "shop.StockTest#needsAnItem"),
    ];
    assert_eq!(tasks, expected.map(|(id, tests)| (id, tests.to_owned())));
    let dropped: Vec<_> = mined.funnel.dropped.iter().map(|it| (it.method.as_str(), it.filter)).collect();
    let expected = [
        ("shop.Stock#requireCount(int)", Filter::NotCalledDirectly),
        ("shop.Stock#entry(int)", Filter::PassesStripped),
        ("shop.Stock#close()", Filter::DoesNotThrow),
        ("next at src/main/java/shop/Stock.java:76", Filter::CannotBeStripped),
    ];
    assert_eq!(dropped, expected);

    // Tests reach this constructor only through `this(...)`, and `takesDigits` reaches `take(int)` only indirectly.
    assert_eq!(mined.tasks[0].normal_tests, [""; 0]);
    assert_eq!(mined.tasks[1].normal_tests, ["shop.BulkStockTest#takes", "shop.StockTest#takes"]);
    assert_eq!(mined.tasks[1].test_sources.len(), 1);
    assert!(mined.tasks[1].test_sources[0].contains("stock(1).take(2);"));

    for task in &mined.tasks {
        check_passes(JUDGE.judge(task, &Candidate::new(&task.reference, Vec::new())));
        let stripped = JUDGE.judge(task, &Candidate::new(&task.stripped, Vec::new()));
        assert!(
            stripped.reached <= Tier::Compiled && stripped.outcome != Outcome::HarnessError,
            "{stripped:?}"
        );
    }
}

#[test]
fn nested_and_parameterized_tests_are_mined() {
    let mined = mine(&JUDGE, &SHOP_5, &|_| {}).unwrap();
    let [task] = mined.tasks.as_slice() else { panic!("{}", mined.funnel) };
    assert_eq!(
        task.exceptional_tests,
        ["shop.StockTest#refusesTooMuch", "shop.StockTest$WhenEmpty#refusesOne"]
    );
    let normal =
        ["findsItsSurroundings", "takes", "takesIfAble"].map(|test| format!("shop.StockTest#{test}"));
    assert_eq!(task.normal_tests, normal);
}
