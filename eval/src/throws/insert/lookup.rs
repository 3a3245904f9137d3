//! Asks the compiler for the types that added code may use, and finds the ways to make an exception among them.

use std::collections::{BTreeSet, HashSet};

use throwback_java::source::simple_name;
use throwback_java::{MemberKind, ResolvedType, Role};

use super::form::{Heading, Thrower};
use super::names::{Arities, Meaning, Name, Names, Type};
use crate::Error;
use crate::throws::context::Subject;

/// Of `java.lang`: what guards use, whether or not the file does.
const USUAL: &str = "Boolean Byte Character Double Float Integer Long Math Number Object Short String \
    ArithmeticException IllegalArgumentException IllegalStateException IndexOutOfBoundsException \
    NullPointerException UnsupportedOperationException";
/// A method has at most 255 parameters, and the compiler is asked by way of one.
const MOST_TYPES: usize = 250;

pub(super) struct Lookup {
    /// Each with the names that the file has for it. The enclosing ones come first.
    types: Vec<(ResolvedType, Vec<String>)>,
    enclosing: usize,
    package: String,
    pub heading: Heading,
}

impl Lookup {
    /// `exceptions` are qualified. The imports are not consulted, since one may have served only the removed code.
    pub fn new(subject: &Subject, exceptions: &[String]) -> Result<Self, Error> {
        let Subject { source, method, task, module, .. } = subject;
        let folder = |file: &str| file.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned();
        let neighbours = module.main_sources().into_iter().filter(|file| folder(file) == folder(&task.file));
        let neighbours =
            neighbours.filter_map(|file| Some(file.rsplit('/').next()?.strip_suffix(".java")?.to_owned()));
        let variables = source.variables(method).into_iter().map(|variable| variable.type_name);
        let mentioned = source.capitalized_names().filter(|name| name.contains(char::is_lowercase));
        let names = (exceptions
            .iter()
            .flat_map(|name| [name.clone(), simple_name(name).to_owned()])
            .chain(variables))
        .chain(USUAL.split_whitespace().chain(mentioned).map(String::from))
        .chain(neighbours.filter(|name| !name.contains('-')));

        let package = source.package().unwrap_or_default();
        let mut lookup = Self { types: Vec::new(), enclosing: 0, package, heading: Heading::default() };
        lookup.resolve(subject, names, true)?;
        // One step further, for calls in a chain. Beyond it any member is allowed.
        let used = source.identifiers(method);
        let near = lookup.types.iter().enumerate().filter(|(index, (_, aliases))| {
            *index < lookup.enclosing || aliases.iter().any(|alias| used.contains(&**alias))
        });
        let results =
            near.flat_map(|(_, (class, _))| &class.members).map(|it| it.result.trim_end_matches("[]"));
        let results: BTreeSet<_> = results
            .filter(|name| name.contains('.') && lookup.find(name).is_none())
            .map(String::from)
            .collect();
        lookup.resolve(subject, results.into_iter(), false)?;
        Ok(lookup)
    }

    fn resolve(
        &mut self,
        subject: &Subject,
        names: impl Iterator<Item = String>,
        is_first: bool,
    ) -> Result<(), Error> {
        let Subject { judge, module, task, source, method } = subject;
        let mut seen = HashSet::new();
        let names: Vec<_> = names.filter(|name| seen.insert(name.clone())).take(MOST_TYPES).collect();
        for resolved in judge.verifier.resolve(module, &task.file, source, method, &names)? {
            let alias = match resolved.role {
                Role::Named(index) => names[index].clone(),
                _ => simple_name(&resolved.name).to_owned(),
            };
            self.enclosing += usize::from(is_first && resolved.role == Role::Enclosing);
            match self.types.iter_mut().find(|(known, _)| known.name == resolved.name) {
                Some((_, aliases)) => aliases.push(alias),
                None => self.types.push((resolved, vec![alias])),
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&ResolvedType> {
        self.types.iter().map(|(class, _)| class).find(|class| class.name == name)
    }

    /// How the method can name a class. It notes any import that this needs.
    pub fn spell(&mut self, qualified: &str) -> String {
        let simple = simple_name(qualified);
        let meant = self.types.iter().find(|(_, aliases)| aliases.iter().any(|alias| alias == simple));
        if meant.is_some_and(|(class, _)| class.name != qualified) {
            return qualified.to_owned();
        }
        let owner = qualified.rsplit_once('.').map_or("", |(owner, _)| owner);
        let is_near = ["java.lang", &self.package].contains(&owner)
            || self.types[..self.enclosing].iter().any(|(class, _)| class.name == owner);
        if !is_near && !self.heading.imports.iter().any(|import| import == qualified) {
            self.heading.imports.push(qualified.to_owned());
        }
        simple.to_owned()
    }

    /// For the `expected` types, which are qualified, and for every other that the method may throw as it is declared.
    /// If no expected type can be made, any counts as expected.
    pub fn throwers(&mut self, expected: &[String], declared: &[String]) -> Vec<Thrower> {
        let mut declared: Vec<_> = declared.iter().map(|name| simple_name(name).to_owned()).collect();
        let lineage =
            |class: &ResolvedType| [std::slice::from_ref(&class.name), &class.superclasses].concat();
        let is_allowed = |class: &ResolvedType, declared: &[String]| {
            !class.is_checked_exception
                || lineage(class).iter().any(|it| declared.iter().any(|name| name == simple_name(it)))
        };
        for name in
            expected.iter().filter(|name| !matches!(&***name, "java.lang.Exception" | "java.lang.Throwable"))
        {
            let Some(is_undeclared) = self.find(name).map(|class| !is_allowed(class, &declared)) else {
                continue;
            };
            let spelling = self.spell(name);
            if is_undeclared {
                self.heading.checked.push(spelling);
                declared.push(simple_name(name).to_owned());
            }
        }
        let types_of = |class: &ResolvedType| {
            let is_throwable = class.superclasses.iter().any(|name| name == "java.lang.Throwable");
            let bits = expected
                .iter()
                .enumerate()
                .map(|(bit, name)| u32::from(lineage(class).contains(name)) << bit);
            (is_throwable && is_allowed(class, &declared)).then(|| bits.sum::<u32>())
        };

        let mut throwers = Vec::new();
        for (index, (class, aliases)) in self.types.iter().enumerate() {
            let is_imported = self.heading.imports.contains(&class.name);
            let simple = aliases.iter().map(String::as_str).find(|alias| *alias == simple_name(&class.name));
            let name = simple.or(is_imported.then(|| simple_name(&class.name)));
            let Some(name) = name.or(expected.contains(&class.name).then_some(&class.name)) else { continue };
            let arities =
                Arities::of(class.members.iter().filter(|member| member.kind == MemberKind::Constructor));
            if let Some(types) = types_of(class).filter(|_| arities != Arities::default()) {
                throwers.push(Thrower { callee: format!("new {name}"), arities, types });
            }
            for member in class.members.iter().filter(|member| member.kind == MemberKind::Method) {
                let Some(types) = self.find(&member.result).and_then(types_of) else { continue };
                let own = (index < self.enclosing).then(|| member.name.clone());
                let callees =
                    own.into_iter().chain(member.is_static.then(|| format!("{name}.{}", member.name)));
                throwers.extend(callees.map(|callee| Thrower {
                    callee,
                    arities: Arities::of([member]),
                    types,
                }));
            }
        }
        if throwers.iter().all(|thrower| thrower.types == 0) {
            throwers.iter_mut().for_each(|thrower| thrower.types = 1);
        }
        throwers
    }

    pub fn names(&self, subject: &Subject) -> Names {
        let is_static = subject.method.declaration.split(' ').any(|word| word == "static");
        let mut names = Names::new(&self.types, self.enclosing, is_static);
        let imports = subject.source.imports();
        let statics =
            imports.iter().filter(|import| import.starts_with("static ")).map(|import| simple_name(import));
        for name in statics.filter(|name| *name != "*" && subject.source.text().matches(name).count() > 1) {
            let meanings = [Meaning::Value(Type::UNKNOWN), Meaning::Method(Type::UNKNOWN, Arities::ANY)];
            names.globals.extend(meanings.map(|meaning| Name::new(name, meaning)));
        }
        names
    }
}
