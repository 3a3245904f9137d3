//! What an inserted expression may name, and the type that each name has.

use std::collections::HashMap;

use throwback_java::source::Local;
use throwback_java::{Member, MemberKind, ResolvedType};

const NUMBERS: [&str; 7] = ["byte", "char", "double", "float", "int", "long", "short"];
const BOXES: [&str; 8] = ["Boolean", "Byte", "Character", "Double", "Float", "Integer", "Long", "Short"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    /// Any member is allowed on it.
    Unknown,
    Boolean,
    Number,
    Class(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub base: Base,
    pub dimensions: usize,
}

impl Type {
    pub const UNKNOWN: Self = Self::of(Base::Unknown);
    pub const BOOLEAN: Self = Self::of(Base::Boolean);
    pub const NUMBER: Self = Self::of(Base::Number);

    pub const fn of(base: Base) -> Self {
        Self { base, dimensions: 0 }
    }

    pub fn is_primitive(self) -> bool {
        self == Self::BOOLEAN || self == Self::NUMBER
    }
}

/// Bit `n` is set if a call may have `n` arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Arities(u32);

impl Arities {
    pub const ANY: Self = Self(u32::MAX);

    pub fn of<'a>(overloads: impl IntoIterator<Item = &'a Member>) -> Self {
        let bits = |member: &Member| match member.parameter_count.min(31) {
            count if member.is_variadic => u32::MAX << (count - 1),
            count => 1 << count,
        };
        Self(overloads.into_iter().fold(0, |all, member| all | bits(member)))
    }

    pub fn allows(self, count: usize) -> bool {
        self.0 >> count.min(31) & 1 == 1
    }

    pub fn allows_more_than(self, count: usize) -> bool {
        count < 31 && self.0 >> (count + 1) != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Value(Type),
    Method(Type, Arities),
    TypeName(Base),
    New,
    Null,
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub meaning: Meaning,
    pub is_static: bool,
}

impl Name {
    pub fn new(text: &str, meaning: Meaning) -> Self {
        Self { text: text.to_owned(), meaning, is_static: true }
    }
}

#[derive(Debug)]
pub(super) struct Class {
    pub members: Vec<Name>,
    /// It can stand for a number or a truth value.
    pub is_box: bool,
}

#[derive(Debug, Default)]
pub(super) struct Names {
    pub classes: Vec<Class>,
    /// What needs no receiver, apart from local variables.
    pub globals: Vec<Name>,
    pub array_members: Vec<Name>,
    /// Without it every word is a name, of unknown type.
    pub is_checked: bool,
    pub string: Option<usize>,
    /// By their qualified names, and by those that the file has for them.
    indices: HashMap<String, usize>,
}

impl Names {
    /// Each type comes with the names by which the method may speak of it. The first `enclosing` are its own class
    /// and those around that, whose members need no receiver.
    pub fn new(types: &[(ResolvedType, Vec<String>)], enclosing: usize, is_static: bool) -> Self {
        let mut names = Self { is_checked: true, ..Self::default() };
        for (index, (resolved, aliases)) in types.iter().enumerate().rev() {
            names.indices.extend(aliases.iter().chain([&resolved.name]).map(|name| (name.clone(), index)));
        }
        names.string = names.indices.get("java.lang.String").copied();
        names.classes = types.iter().map(|(resolved, _)| names.class(resolved)).collect();
        names.array_members = vec![Name::new("length", Meaning::Value(Type::NUMBER))];

        let mut has_instance = !is_static;
        for (class, (resolved, _)) in names.classes.iter().zip(types).take(enclosing) {
            names.globals.extend(class.members.iter().filter(|it| has_instance || it.is_static).cloned());
            has_instance &= !resolved.is_static;
        }
        for (index, (_, aliases)) in types.iter().enumerate() {
            let simple = aliases.iter().filter(|alias| !alias.contains('.'));
            names.globals.extend(simple.map(|alias| Name::new(alias, Meaning::TypeName(Base::Class(index)))));
        }
        let this = (!is_static).then_some(("this", Meaning::Value(Type::of(Base::Class(0)))));
        let truths = ["true", "false"].map(|word| (word, Meaning::Value(Type::BOOLEAN)));
        let numbers = NUMBERS.map(|word| (word, Meaning::TypeName(Base::Number)));
        let words = [("new", Meaning::New), ("null", Meaning::Null)].into_iter().chain(this).chain(truths);
        names.globals.extend(words.chain(numbers).map(|(word, meaning)| Name::new(word, meaning)));
        names
    }

    pub fn local(&self, local: &Local) -> Name {
        let dimensions = local.dimensions;
        Name::new(&local.name, Meaning::Value(Type { dimensions, ..self.type_named(&local.type_name) }))
    }

    fn type_named(&self, name: &str) -> Type {
        let base = match name.trim_end_matches("[]") {
            "boolean" => Base::Boolean,
            name if NUMBERS.contains(&name) => Base::Number,
            name => self.indices.get(name).map_or(Base::Unknown, |&index| Base::Class(index)),
        };
        Type { base, dimensions: name.matches("[]").count() }
    }

    /// A method without a value can only be called for its effect, so it is left out.
    fn class(&self, resolved: &ResolvedType) -> Class {
        let mut usable: Vec<_> = resolved
            .members
            .iter()
            .filter(|it| it.kind != MemberKind::Constructor && it.result != "void")
            .collect();
        usable.sort_by_key(|member| (&member.name, member.kind == MemberKind::Method));
        let name = |overloads: &[&Member]| {
            let first = overloads[0];
            let agree = overloads.iter().all(|other| other.result == first.result);
            let result = if agree { self.type_named(&first.result) } else { Type::UNKNOWN };
            let meaning = match first.kind {
                MemberKind::Method => Meaning::Method(result, Arities::of(overloads.iter().copied())),
                _ => Meaning::Value(result),
            };
            Name { text: first.name.clone(), meaning, is_static: overloads.iter().any(|it| it.is_static) }
        };
        let mut members: Vec<_> =
            usable.chunk_by(|a, b| a.name == b.name && a.kind == b.kind).map(name).collect();

        // The compiler's lists leave out what every object, and every enum, has.
        let (text, is_enum) = (self.type_named("java.lang.String"), resolved.superclasses == ENUM_LINEAGE);
        let common =
            [("equals", Type::BOOLEAN, 1), ("getClass", Type::UNKNOWN, 0), ("hashCode", Type::NUMBER, 0)];
        let of_enums = [("name", text, 0), ("ordinal", Type::NUMBER, 0), ("compareTo", Type::NUMBER, 1)];
        let inherited =
            common.into_iter().chain([("toString", text, 0)]).chain(of_enums.into_iter().filter(|_| is_enum));
        members.extend(inherited.map(|(name, result, count)| Name {
            is_static: false,
            ..Name::new(name, Meaning::Method(result, Arities(1 << count)))
        }));
        let is_box = resolved.name.strip_prefix("java.lang.").is_some_and(|name| BOXES.contains(&name));
        Class { members, is_box }
    }
}

const ENUM_LINEAGE: [&str; 2] = ["java.lang.Enum", "java.lang.Object"];
