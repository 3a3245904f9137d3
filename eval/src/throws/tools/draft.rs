//! A call whose result on the reference is not known yet.

use throwback_java::source::Scenario;

/// The test class that a draft is to be a method of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Home {
    pub generator: &'static str,
    pub file: String,
    pub class: String,
    /// The class that runs it, which may be a subclass.
    pub runner: String,
    pub imports: Vec<String>,
    /// With its `@`. JUnit 3 has none.
    pub annotation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Draft {
    pub home: Home,
    pub steps: Vec<String>,
    pub callee: String,
    pub arguments: Vec<String>,
    /// A value such as `Integer.MAX_VALUE` may cost a great deal unless it is refused.
    pub is_extreme: bool,
}

impl Draft {
    pub fn new(home: &Home, scenario: &Scenario) -> Self {
        Self {
            home: home.clone(),
            steps: scenario.steps.iter().map(|step| step.code.text.clone()).collect(),
            callee: scenario.callee.text.clone(),
            arguments: scenario.arguments.iter().map(|argument| argument.text.clone()).collect(),
            is_extreme: false,
        }
    }

    pub fn call(&self) -> String {
        format!("{}({});", self.callee, self.arguments.join(", "))
    }
}
