//! The built-in prompts of the other kinds of task, for [`crate::Template::among`].

pub use crate::answer::closed_blocks;

/// `analysis` and `chain` are not rendered. The text of `chain` is there for its hash.
pub const CFG: [(&str, &str); 3] = [
    ("analysis", ""),
    ("direct", include_str!("../templates/cfg/direct.jinja")),
    ("chain", crate::graphs::EXAMPLES),
];

macro_rules! variant {
    ($settings:literal, $file:literal) => {
        concat!("{% set ", $settings, " %}\n", include_str!(concat!("../templates/", $file)))
    };
}

pub const COVER: [(&str, &str); 2] = [
    ("full", variant!("shows_facts = true", "cover/test.jinja")),
    ("base", variant!("shows_facts = false", "cover/test.jinja")),
];

pub const UPGRADE: [(&str, &str); 4] = [
    ("full", variant!("shows_calls, shows_diff = true, true", "upgrade/edit.jinja")),
    ("base", variant!("shows_calls, shows_diff = false, false", "upgrade/edit.jinja")),
    ("base+calls", variant!("shows_calls, shows_diff = true, false", "upgrade/edit.jinja")),
    ("base+diff", variant!("shows_calls, shows_diff = false, true", "upgrade/edit.jinja")),
];
