//! Stand-ins for the body of a method. No line moves, so errors and traces keep their numbers.

use super::{Edit, Method, Source};

fn give_up() -> String {
    format!("throw new java.lang.AssertionError(\"{}\");", Source::NOT_WRITTEN)
}

impl Source {
    /// A comment that is in each stand-in.
    #[doc(hidden)]
    pub const STAND_IN: &str = "/* a stand-in by Throwback */";
    /// The message with which a stand-in fails.
    #[doc(hidden)]
    pub const NOT_WRITTEN: &str = "this path is not written yet";

    /// Makes it compile though it lacks a last `throw` or a `catch`. It runs as before until it gets there.
    #[doc(hidden)]
    pub fn with_loose_ends_tied(&self, method: &Method) -> Option<Edit> {
        self.around(method, |code| {
            format!(
                "try {{ if (true) {{{code}}} }} catch (java.lang.RuntimeException $e) {{ throw $e; }} \
                 catch (java.lang.Exception $e) {{ throw new java.lang.AssertionError($e); }}"
            )
        })
    }

    /// Makes it compile whatever is wrong with its code.
    #[doc(hidden)]
    pub fn without_code(&self, method: &Method) -> Option<Edit> {
        let range = method.statements.clone()?;
        let lines = "\n".repeat(self.text[range.clone()].matches('\n').count());
        Some(Edit::replace(range, give_up() + Self::STAND_IN + &lines))
    }

    /// Makes it throw what it threw, and fail where it returned. It needs Java 7.
    #[doc(hidden)]
    pub fn without_returning(&self, method: &Method) -> Option<Edit> {
        self.around(method, |code| {
            format!(
                "boolean $threw = false; try {{ if (true) {{{code}}} }} \
                 catch (java.lang.Throwable $e) {{ $threw = true; throw $e; }} finally {{ if (!$threw) {} }}",
                give_up()
            )
        })
    }

    fn around(&self, method: &Method, wrap: impl Fn(&str) -> String) -> Option<Edit> {
        let (range, ending) =
            (method.statements.clone()?, if self.returns_value(method) { give_up() } else { String::new() });
        Some(Edit::replace(range.clone(), wrap(&self.text[range]) + &ending + Self::STAND_IN))
    }
}
