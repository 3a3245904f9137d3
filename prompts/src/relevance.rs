//! Chooses the symbols that a guard is likeliest to need.

use std::collections::HashSet;

use throwback_java::source::simple_name;

use crate::context::{Origin, Symbol, Symbols};

/// The members that fit `budget` bytes, best first in their choice but in their own order in the result.
pub(crate) fn choose(
    all: &[Symbols],
    own_name: &str,
    method: &str,
    tests: &[String],
    budget: usize,
) -> Vec<Symbols> {
    let (tests, in_method) = (tests.join("\n"), identifiers(method).collect::<HashSet<_>>());
    let in_tests: HashSet<_> = identifiers(&tests).collect();
    // A test's name and messages say what it is about.
    let topic: HashSet<_> = in_tests.iter().chain(&in_method).flat_map(|name| words(name)).collect();

    let score = |owner: &Symbols, member: &Symbol| {
        let Symbol { name, declaration, is_inherited } = member;
        let is_state =
            !declaration.contains('(') || declaration.contains("()") && !declaration.starts_with("void ");
        let (is_mentioned, words) = (in_method.contains(&**name) || in_tests.contains(&**name), words(name));
        let on_topic =
            words.iter().filter(|word| topic.contains(*word)).count() as f64 / words.len().max(1) as f64;
        let nearness = match owner.origin {
            Origin::Own | Origin::Parameter | Origin::Local => 1.0,
            _ if in_method.contains(simple_name(&owner.class)) => 1.0,
            Origin::Enclosing => 0.5,
            Origin::Nested => 0.0,
        };
        // A model knows the JDK. A condition reads state, and seldom calls what changes it.
        let is_known = owner.class.starts_with("java.") || name == own_name || name == "serialVersionUID";
        let score = nearness + f64::from(is_state) + on_topic + 0.5 * f64::from(is_mentioned)
            - 0.25 * f64::from(*is_inherited);
        Some(score).filter(|_| {
            !is_known && nearness + on_topic >= 0.5 && (is_state || !declaration.starts_with("void "))
        })
    };
    let mut ranked: Vec<_> = (all.iter().enumerate())
        .flat_map(|(owner, symbols)| {
            let members = symbols.members.iter().enumerate();
            members.filter_map(move |(index, member)| {
                Some((score(symbols, member)?, (owner, index), member.declaration.len()))
            })
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut room = budget;
    let fitting = ranked.into_iter().map_while(|(_, place, bytes)| {
        room = room.checked_sub(bytes)?;
        Some(place)
    });
    let chosen: HashSet<_> = fitting.collect();

    let kept = all.iter().enumerate().map(|(owner, symbols)| {
        let members =
            symbols.members.iter().enumerate().filter(|(index, _)| chosen.contains(&(owner, *index)));
        Symbols { members: members.map(|(_, member)| member.clone()).collect(), ..symbols.clone() }
    });
    kept.filter(|symbols| !symbols.members.is_empty()).collect()
}

fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

/// `max` and `size` of both `getMaxSize` and `MAX_SIZE`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in std::iter::once('_').chain(name.chars()).zip(name.chars()) {
        spaced.extend(
            (c.is_uppercase() && before.is_lowercase()).then_some('_').into_iter().chain(c.to_lowercase()),
        );
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| word.len() > 2 && !["get", "set"].contains(word))
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbols(class: &str, origin: Origin, declarations: &[&str]) -> Symbols {
        let symbol =
            |text: &&str| Symbol::new(identifiers(text).nth(1).unwrap().to_owned(), text.to_string(), false);
        Symbols::new(class.into(), origin, Vec::new(), declarations.iter().map(symbol).collect())
    }

    #[test]
    fn state_that_the_tests_speak_of_comes_first_and_the_jdk_never() {
        let all = [
            symbols(
                "a.Client",
                Origin::Own,
                &["int port", "void reset()", "int send(int times)", "boolean isClosed()"],
            ),
            symbols("java.lang.String", Origin::Parameter, &["boolean isEmpty()"]),
            symbols("a.Reply", Origin::Local, &["int getStatus()"]),
            symbols("a.Client.Builder", Origin::Nested, &["int retries"]),
        ];
        let tests = ["void failsWhenClosedOrOnBadStatus() { client.send(1); }".to_owned()];
        let names = |budget| {
            let chosen = choose(&all, "send", "int send(int times) { Reply reply = ask(); }", &tests, budget);
            chosen
                .into_iter()
                .flat_map(|symbols| symbols.members)
                .map(|member| member.name)
                .collect::<Vec<_>>()
        };
        assert_eq!(names(35), ["isClosed", "getStatus"]);
        assert_eq!(names(1000), ["port", "isClosed", "getStatus"]);
    }
}
