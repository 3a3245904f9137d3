//! The methods and tests that a user names.

use throwback_java::source::Method;

/// What a retrofit is asked to do. By default: all that the project's failing exception tests call for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scope {
    /// `name`, `Class.name` or `a.b.Class#name`, with `(Type, Type)` after it to pick an overload.
    pub method: Option<String>,
    /// Tests, which need not look like exception tests, or classes, which stand for their exception tests.
    pub tests: Vec<String>,
    /// A built-in prompt or a template file.
    pub prompt: Option<String>,
}

impl Scope {
    pub(super) fn has_method(&self, method: &Method) -> bool {
        let Some(wanted) = &self.method else { return true };
        let unspaced = |text: &str| text.split_whitespace().collect::<String>();
        let wanted = unspaced(wanted);
        let (path, parameters) = match wanted.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
            Some((path, parameters)) => (path, Some(parameters)),
            None => (&*wanted, None),
        };
        ends_with_path(&format!("{}.{}", method.class, method.name), path)
            && parameters.is_none_or(|types| types == unspaced(&method.parameters.join(",")))
    }

    pub(super) fn has_test(&self, test: &str, expects_exception: bool) -> bool {
        self.tests.is_empty() && expects_exception
            || self.tests.iter().any(|it| names(it, test, expects_exception))
    }
}

pub(super) fn names(name: &str, test: &str, expects_exception: bool) -> bool {
    ends_with_path(test, name)
        || expects_exception && ends_with_path(test.split('#').next().unwrap_or(test), name)
}

/// Whether `suffix` is the last few parts of `name`, whichever of `.`, `$` and `#` stand between them.
fn ends_with_path(name: &str, suffix: &str) -> bool {
    let dotted = |path: &str| format!(".{}", path.replace(['$', '#'], "."));
    dotted(name).ends_with(&dotted(suffix))
}
