//! What the tiers mean for each kind of task.

use super::Report;

pub(super) struct Wording {
    /// For `compiled`, `exceptional` and `user`, in a table.
    pub tiers: [&'static str; 3],
    /// The same in plain text.
    pub rows: [&'static str; 3],
    /// What a pass is on.
    pub goal: &'static str,
}

pub(super) fn wording(kind: &str) -> Wording {
    let (tiers, rows, goal) = match kind {
        "cfg" => (
            ["Is a graph", "All nodes", "Whole graph"],
            ["a graph@k", "all nodes@k", "pass@k, whole graph"],
            "the whole graph",
        ),
        "cover" => (
            ["Compiles", "Asserts and passes", "Reaches its line"],
            ["compiled@k", "asserts and passes@k", "pass@k, reaches line"],
            "reaching the line",
        ),
        "upgrade" => (
            ["Is an edit", "Some test passes", "All tests pass"],
            ["an edit@k", "some test passes@k", "pass@k, all tests"],
            "all tests",
        ),
        _ => (
            ["Compiles", "Exception tests", "All user tests"],
            ["compiled@k", "pass@k, exception tests", "pass@k, all user tests"],
            "all user tests",
        ),
    };
    Wording { tiers, rows, goal }
}

impl Report {
    pub(super) fn wording(&self) -> Wording {
        wording(self.arms.first().map_or("", |arm| &arm.kind))
    }
}
