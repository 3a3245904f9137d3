//! A candidate taken apart into the guards that it adds and the rest, so that guards can be dropped and mixed.

use throwback_java::source::{Edit, Guard, Source, apply};

use crate::throws::Candidate;

#[derive(Clone, Debug)]
pub(super) struct Guarded {
    /// The method without those guards.
    pub base: String,
    pub guards: Vec<Added>,
    pub imports: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Added {
    /// In bytes of the base.
    offset: usize,
    before: String,
    /// The operands of its `||`.
    pub alternatives: Vec<String>,
    after: String,
}

impl Added {
    pub fn condition(&self) -> String {
        self.alternatives.join(" || ")
    }

    pub fn with(&self, alternatives: Vec<String>) -> Self {
        Self { alternatives, ..self.clone() }
    }
}

impl Guarded {
    pub fn of(original: &str, candidate: &Candidate) -> Self {
        let (old, new) = (Source::parse_members(original), Source::parse_members(&candidate.method));
        let guards_of =
            |source: &Source| source.methods().first().map(|it| source.guards(it)).unwrap_or_default();
        let key = |source: &Source, guard: &Guard| {
            source.text()[guard.condition.clone()].split_whitespace().collect::<String>()
        };
        let known: Vec<_> = guards_of(&old).iter().map(|guard| key(&old, guard)).collect();

        let (text, mut copied) = (new.text(), new.text().find(&candidate.method).unwrap_or(0));
        let end = copied + candidate.method.len();
        let mut guarded =
            Self { base: String::new(), guards: Vec::new(), imports: candidate.imports.clone() };
        for guard in guards_of(&new).into_iter().filter(|guard| !known.contains(&key(&new, guard))) {
            // After a line comment, its line break is all that keeps the next code alive.
            if text[guard.span.clone()].contains('\n')
                && !text[guard.span.end..].trim_start_matches(' ').starts_with('\n')
            {
                continue;
            }
            guarded.base += &text[std::mem::replace(&mut copied, guard.span.end)..guard.span.start];
            guarded.guards.push(Added {
                offset: guarded.base.len(),
                before: text[guard.span.start..guard.condition.start].to_owned(),
                alternatives: guard.alternatives.into_iter().map(|range| text[range].to_owned()).collect(),
                after: text[guard.condition.end..guard.span.end].to_owned(),
            });
        }
        guarded.base += &text[copied..end];
        guarded
    }

    /// The same base with other guards. At one place, those that test for null come first.
    pub fn with(&self, mut guards: Vec<Added>) -> Self {
        guards.retain(|guard| !guard.alternatives.is_empty());
        guards.sort_by_key(|guard| (guard.offset, !guard.alternatives[0].ends_with("== null")));
        Self { guards, ..self.clone() }
    }

    pub fn candidate(&self) -> Candidate {
        let edit = |guard: &Added| {
            Edit::insert(guard.offset, [&*guard.before, &guard.condition(), &guard.after].concat())
        };
        let method = apply(&self.base, &Vec::from_iter(self.guards.iter().map(edit)));
        let is_used = |import: &&String| {
            import.ends_with('*') || method.contains(throwback_java::source::simple_name(import))
        };
        let imports = self.imports.iter().filter(is_used).cloned().collect();
        Candidate::new(method, imports)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_guards_come_out_and_they_go_back_in_place() {
        let original = "void f() {\n    if (a) throw x; // Old.\n    g();\n}";
        let text = original.replace("Old.", "Old.\n    if (b || c) {\n        throw new Y();\n    }");
        let candidate = Candidate::new(text, vec!["p.Y".to_owned()]);
        let guarded = Guarded::of(original, &candidate);
        assert_eq!((&*guarded.base, guarded.candidate()), (original, candidate));
        assert_eq!(guarded.guards[0].alternatives, ["b", "c"]);
        assert_eq!(guarded.with(Vec::new()).candidate(), Candidate::new(original, Vec::new()));
    }

    #[test]
    fn an_old_guard_in_other_braces_is_not_taken_for_a_new_one() {
        let candidate = Candidate::new("void f() {\n    if (a) {\n        throw x;\n    }\n}", Vec::new());
        assert_eq!(Guarded::of("void f() {\n    if (a) throw x;\n}", &candidate).guards, []);
    }
}
