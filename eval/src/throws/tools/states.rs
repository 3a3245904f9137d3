//! States that no test brings to a method: those after one call of another method of its class.

use throwback_java::source::{Method, Scenario};

use super::values::Kind;

const MAX_PARAMETERS: usize = 2;
/// How the names start of methods that by custom change nothing.
const READERS: [&str; 6] = ["get", "is", "has", "to", "equals", "compare"];

/// Statements to put before the call of `target`. Some may not compile.
pub(super) fn after_other_calls(scenario: &Scenario, target: &Method, methods: &[Method]) -> Vec<String> {
    let Some((_, receiver)) =
        scenario.variables.iter().find(|(_, name)| Some(name) == scenario.receiver.as_ref())
    else {
        return Vec::new();
    };
    // A test often knows the object only by an interface.
    let own_type = |value: &str| format!("(({}) ({value}))", target.class.replace('$', "."));
    let assignment = format!(" {receiver} = ");
    let twin =
        scenario.steps.iter().find_map(|step| step.code.text.split_once(&assignment)?.1.strip_suffix(';'));
    let (receiver, twin) = (own_type(receiver), twin.map(own_type));

    let mut statements = Vec::new();
    for Method { name, parameters, .. } in methods.iter().filter(|method| could_change(method, target)) {
        for turn in 0..2 {
            let (subject, object) = match &twin {
                Some(twin) if turn == 1 && parameters.iter().any(|it| Kind::of_type(it) == Kind::Other) => {
                    (twin, &*receiver)
                }
                twin => (&receiver, twin.as_deref().unwrap_or("null")),
            };
            let value = |parameter: &String| match Kind::of_type(parameter) {
                Kind::Whole(cast) | Kind::Real(cast) => format!("{cast}{turn}"),
                Kind::Character => ["' '", "'a'"][turn].to_owned(),
                Kind::Truth => (turn == 1).to_string(),
                Kind::Text => ["\"\"", "\"a\""][turn].to_owned(),
                Kind::Other => object.to_owned(),
            };
            statements.push(format!(
                "{subject}.{name}({});",
                parameters.iter().map(value).collect::<Vec<_>>().join(", ")
            ));
        }
    }
    statements
}

fn could_change(method: &Method, target: &Method) -> bool {
    method.class == target.class
        && method.name != target.name
        && !(method.is_constructor || method.is_private)
        && method.parameters.len() <= MAX_PARAMETERS
        && !READERS.iter().any(|start| method.name.starts_with(start))
}
