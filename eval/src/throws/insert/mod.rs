//! Insert-only decoding: the method's own text is forced, and the model writes only what is added to it.

mod evidence;
mod expression;
mod form;
mod grammar;
mod lookup;
mod names;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use throwback_engine::{Constraint, Cursor};
use throwback_java::source::Source;

use self::evidence::Failures;
use self::form::Form;
use self::grammar::Readings;
use self::lookup::Lookup;
use self::names::Names;
use self::plan::Plan;
use super::context::{Subject, TestSources};
use super::{Judge, Task};
use crate::{Decode, Error};

/// The answers that only add to a task's method.
#[derive(Clone, Debug)]
pub(super) struct Insertions {
    form: Arc<Form>,
    /// The samples take turns at them.
    plans: Vec<Plan>,
}

impl Insertions {
    /// `None` for free decoding.
    pub fn new(
        judge: &Judge,
        tests: &TestSources,
        task: &Task,
        decode: Decode,
    ) -> Result<Option<Self>, Error> {
        if decode == Decode::Free {
            return Ok(None);
        }
        let source = Source::parse_members(&task.stripped);
        let method = source
            .methods()
            .into_iter()
            .next()
            .filter(|it| it.body.is_some() && source.first_syntax_error().is_none());
        let method = method.ok_or_else(|| {
            Error::Input(format!(
                "`{}` has syntax that Throwback does not know; use `--decode free`",
                task.id
            ))
        })?;
        let (target, sites) = (judge.target(task)?, source.sites(&method));
        let subject = Subject::new(judge, &target, task)?;
        let failures = Failures::find(&subject, &tests.find(judge, &target, &task.exceptional_tests)?)?;
        let mut lookup = Lookup::new(&subject, &failures.expected)?;
        let throwers = lookup.throwers(&failures.expected, &method.declared_throws);
        let (plans, names) = if decode == Decode::Top {
            (plan::at_the_top(&sites), Names::default())
        } else {
            let evidence = failures.evidence(&subject, (&source, &method, &sites), &mut lookup)?;
            (plan::spread(&sites, &evidence), lookup.names(&subject))
        };
        Ok(Some(Self {
            form: Arc::new(Form::new(&source, &method, &lookup.heading, names, throwers)),
            plans,
        }))
    }

    /// The same, but no answer starts with a guard on one of these conditions.
    pub fn avoiding<'a>(&self, conditions: impl Iterator<Item = &'a str>) -> Self {
        let tried: Arc<HashSet<_>> =
            Arc::new(conditions.map(|text| text.replace(' ', "").into_bytes()).collect());
        let plans = self.plans.iter().map(|plan| Plan { tried: tried.clone(), ..plan.clone() });
        Self { form: self.form.clone(), plans: plans.collect() }
    }
}

impl Constraint for Insertions {
    fn start(&self, sample: u32) -> Box<dyn Cursor> {
        Box::new(Readings::new(
            self.form.clone(),
            Arc::new(self.plans[sample as usize % self.plans.len()].clone()),
        ))
    }
}
