//! Types and their members, as the compiler resolves them at one place in a file.

/// Why a type is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The class of the place, and then those around it.
    Enclosing,
    /// A member of one of those, declared or inherited.
    Nested,
    /// By its index among the names that were asked for.
    Named(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResolvedType {
    pub role: Role,
    /// Qualified, with dots.
    pub name: String,
    pub is_static: bool,
    pub is_checked_exception: bool,
    /// Qualified, from the nearest.
    pub superclasses: Vec<String>,
    /// Those visible from the place, without those that every object, enum or record has.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    pub kind: MemberKind,
    pub name: String,
    pub is_static: bool,
    pub is_inherited: bool,
    /// Without modifiers and packages, as in `List<K> keys(int limit)`.
    pub declaration: String,
    /// The type of its value: qualified and erased, as in `java.util.List[]`. A type variable has an empty name.
    pub result: String,
    pub parameter_count: usize,
    pub is_variadic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemberKind {
    Field,
    Method,
    Constructor,
}

/// Adds one reply of `Symbols.java` to `types`.
pub(super) fn read_reply(reply: &[&str], types: &mut Vec<ResolvedType>) -> Option<()> {
    match *reply {
        ["type", role, name, is_static, is_checked, superclasses] => types.push(ResolvedType {
            role: match role {
                "enclosing" => Role::Enclosing,
                "nested" => Role::Nested,
                index => Role::Named(index.parse().ok()?),
            },
            name: name.into(),
            is_static: is_static.parse().ok()?,
            is_checked_exception: is_checked.parse().ok()?,
            superclasses: superclasses.split_whitespace().map(String::from).collect(),
            members: Vec::new(),
        }),
        [
            "member",
            kind,
            name,
            is_static,
            is_inherited,
            declaration,
            result,
            parameter_count,
            is_variadic,
        ] => types.last_mut()?.members.push(Member {
            kind: match kind {
                "field" => MemberKind::Field,
                "method" => MemberKind::Method,
                _ => MemberKind::Constructor,
            },
            name: name.into(),
            is_static: is_static.parse().ok()?,
            is_inherited: is_inherited.parse().ok()?,
            declaration: declaration.into(),
            result: result.into(),
            parameter_count: parameter_count.parse().ok()?,
            is_variadic: is_variadic.parse().ok()?,
        }),
        _ => return None,
    }
    Some(())
}
