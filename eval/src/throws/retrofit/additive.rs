//! Holds answers to what an operator can accept: they may add code, and change none.

use throwback_engine::Prompt;
use throwback_java::source::{Statement, restore_comments};
use throwback_prompts::Template;

use crate::Error;
use crate::kind::Kind;
use crate::records::{Judgement, SetAside};
use crate::throws::outline::{Outline, lost_statements};
use crate::throws::{Candidate, Task, Throws};

pub(super) struct Additive(pub Throws);

impl Kind for Additive {
    type Task = Task;
    type Candidate = Candidate;

    fn id(task: &Task) -> &str {
        Throws::id(task)
    }

    fn prompt(&self, task: &Task, template: &Template) -> Result<Prompt, Error> {
        self.0.prompt(task, template)
    }

    fn max_tokens(&self, task: &Task) -> usize {
        self.0.max_tokens(task)
    }

    /// Comments come back before judging, so that the text in the patch is the text that was tested.
    fn candidate(&self, task: &Task, answer: &str) -> Result<Candidate, String> {
        let candidate = self.0.candidate(task, answer)?;
        let method = restore_comments(&task.stripped, &candidate.method);
        check_kept(&task.stripped, &method)?;
        Ok(Candidate::new(method, candidate.imports))
    }

    fn check(&self, task: &Task) -> Result<(), Error> {
        self.0.check(task)
    }

    fn set_aside(&self, task: &Task) -> Result<Vec<SetAside>, Error> {
        self.0.set_aside(task)
    }

    fn feedback(&self, task: &Task, answer: &str, judgement: &Judgement) -> Result<String, Error> {
        self.0.feedback(task, answer, judgement)
    }

    fn judge(&self, task: &Task, candidate: &Candidate) -> Judgement {
        self.0.judge(task, candidate)
    }
}

/// Orders candidates from simple to complex: by tokens of code, then by imports, then by lines.
pub(super) fn size(candidate: &Candidate) -> (usize, usize, usize) {
    let outline = Outline::of(&candidate.method).unwrap_or_default();
    let words =
        |statement: &Statement| statement.text.split('"').step_by(2).flat_map(str::split_whitespace).count();
    let tokens = outline.statements.iter().map(words).sum::<usize>() + outline.throws.len();
    (tokens, candidate.imports.len(), candidate.method.lines().count())
}

/// Tests seldom pin down all that a method does, so passing them does not show that nothing was lost.
pub(super) fn check_kept(original: &str, rewritten: &str) -> Result<(), String> {
    let (old, new) = Outline::of(original).zip(Outline::of(rewritten)).ok_or("the answer does not parse")?;
    if old.head != new.head || old.throws.iter().any(|name| !new.throws.contains(name)) {
        return Err("the answer changes the declaration".to_owned());
    }
    if let Some(lost) = lost_statements(original, rewritten).first() {
        return Err(format!("the answer drops, changes or moves `{lost}`"));
    }
    let returns = |outline: &Outline| {
        outline
            .statements
            .iter()
            .filter(|statement| statement.text.split(' ').next() == Some("return"))
            .count()
    };
    if returns(&new) > returns(&old) { Err("the answer adds a `return`".to_owned()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_are_accepted_and_changes_are_not() {
        let original = "public int f(int a) throws E { n += a; log(); if (b) { c(); } else { d(); } return switch (n) { case 1 -> 2; }; }";
        for (from, to, kept) in [
            ("n += a;", "if (a < 0) throw new X(); n+=a;", true),
            ("log();", "try { log(); } catch (Y y) { throw new X(y); }", true),
            ("throws E", "throws X, E", true),
            ("else {", "else if (e) { throw new X(); } else {", true),
            ("if (b)", "if (e) throw new X(); else if (b)", true),
            ("{ c(); }", "c();", true),
            ("-> 2;", "-> 2; default -> throw new X();", true),
            ("log(); if (b) {", "if (b) { log();", false),
            ("else { d(); }", "else { } d();", false),
            ("log();", "if (a > 9) return 0; log();", false),
            ("log();", "", false),
            ("n += a;", "n += Math.abs(a);", false),
            ("n += a; log();", "log(); n += a;", false),
            ("public ", "", false),
            ("throws E", "throws X", false),
        ] {
            assert_eq!(check_kept(original, &original.replace(from, to)).is_ok(), kept, "{from} to {to}");
        }
    }
}
