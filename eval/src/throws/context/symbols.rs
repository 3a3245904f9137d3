//! The context that the compiler resolves.

use throwback_java::{Member, MemberKind, ResolvedType, Role};
use throwback_prompts::context::{Exception, Origin, Symbol, Symbols};

use super::{Subject, TestSource};
use crate::Error;

impl Subject<'_> {
    /// Each name is resolved in the test that uses it, as the method's own imports may have served only its throws.
    pub(super) fn exceptions(&self, tests: &[TestSource]) -> Result<Vec<Exception>, Error> {
        let (mut asked, mut exceptions) = (Vec::new(), Vec::<Exception>::new());
        for TestSource { file, source, method, .. } in tests {
            let mut names: Vec<_> =
                source.expectations(method).into_iter().filter_map(|it| it.exception).collect();
            names.retain(|name| !asked.contains(&(file, name.clone())));
            if names.is_empty() {
                continue;
            }
            for found in self.judge.verifier.resolve(self.module, file, source, method, &names)? {
                let constructors =
                    found.members.into_iter().filter(|member| member.kind == MemberKind::Constructor);
                let constructors: Vec<_> = constructors.map(|member| member.declaration).collect();
                let is_new = matches!(found.role, Role::Named(_))
                    && exceptions.iter().all(|known| known.name != found.name);
                if is_new && !constructors.is_empty() {
                    exceptions.push(Exception::new(found.name, found.is_checked_exception, constructors));
                }
            }
            asked.extend(names.into_iter().map(|name| (file, name)));
        }
        Ok(exceptions)
    }

    /// Each type once, the nearest first.
    pub(super) fn symbols(&self) -> Result<Vec<Symbols>, Error> {
        let variables = self.source.variables(&self.method);
        let names: Vec<_> = variables.iter().map(|variable| variable.type_name.clone()).collect();
        let types =
            self.judge.verifier.resolve(self.module, &self.task.file, &self.source, &self.method, &names)?;

        let mut has_instance = !self.method.declaration.split(' ').any(|word| word == "static");
        let mut all: Vec<Symbols> = Vec::new();
        for (index, ResolvedType { role, name, is_static, mut members, .. }) in types.into_iter().enumerate()
        {
            let variable = if let Role::Named(index) = role { variables.get(index) } else { None };
            let origin = match (role, variable) {
                (Role::Enclosing, _) => {
                    members.retain(|member| has_instance || member.is_static);
                    has_instance &= !is_static;
                    if index == 0 { Origin::Own } else { Origin::Enclosing }
                }
                (_, Some(variable)) if variable.is_parameter => Origin::Parameter,
                (_, Some(_)) => Origin::Local,
                (_, None) => Origin::Nested,
            };
            let variable = variable.map(|variable| variable.name.clone());
            match all.iter_mut().find(|known| known.class == name) {
                Some(known) => {
                    // An instance opens the members that a static method cannot reach by itself.
                    if variable.is_some() {
                        known.members = symbols_of(members);
                    }
                    known.origin = known.origin.min(origin);
                    known.variables.extend(variable.filter(|name| !known.variables.contains(name)));
                }
                None => all.push(Symbols::new(name, origin, Vec::from_iter(variable), symbols_of(members))),
            }
        }
        all.sort_by_key(|symbols| symbols.origin);
        Ok(all)
    }
}

/// Declared before inherited and fields before methods, and then by their text, which no JDK's order changes.
fn symbols_of(mut members: Vec<Member>) -> Vec<Symbol> {
    members.retain(|member| member.kind != MemberKind::Constructor);
    members.sort_by_cached_key(|it| {
        (it.is_inherited, it.kind == MemberKind::Method, it.name.clone(), it.declaration.clone())
    });
    let mut seen = std::collections::HashSet::new();
    // An overriding method can rename its parameters, so its name and their number stand for it.
    members.retain(|it| {
        seen.insert((
            it.name.clone(),
            it.kind == MemberKind::Method,
            it.declaration.matches(", ").count(),
            it.declaration.contains("()"),
        )) || !it.is_inherited
    });
    let symbol = |member: Member| {
        let declaration =
            if member.is_static { format!("static {}", member.declaration) } else { member.declaration };
        Symbol::new(member.name, declaration, member.is_inherited)
    };
    members.into_iter().map(symbol).collect()
}
