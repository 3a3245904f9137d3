//! All the ways in which an answer can go on: the method's own text, and what may be added at its sites.
//!
//! A guard and the method's next statement can start alike, so several readings are followed at once.

use std::rc::Rc;
use std::sync::Arc;

use throwback_engine::Cursor;
use throwback_java::source::SiteKind;

use super::expression::{Expression, Scope};
use super::form::Form;
use super::names::{Meaning, Name, Type};
use super::plan::{Act, Plan};

const MOST_THROWS: usize = 8;
const DEEPEST: usize = 3;
const LONGEST_WORDS: usize = 120;

#[derive(Clone)]
pub(super) struct Readings {
    form: Arc<Form>,
    plan: Arc<Plan>,
    /// Each has bytes to read next, or is at the end.
    readings: Vec<Reading>,
}

#[derive(Clone, Default)]
struct Reading {
    /// The next is last.
    goals: Vec<Goal>,
    site: usize,
    has_added_here: bool,
    duties_done: usize,
    spares_used: usize,
    throws: usize,
    /// A bit for each expected type that is thrown.
    thrown: u32,
    open_try: Option<usize>,
    caught: Option<Rc<Name>>,
    conditions: Vec<Rc<[u8]>>,
}

/// A number is a depth of indentation below the site's.
#[derive(Clone)]
enum Goal {
    /// With how much of it has been read.
    Text(Rc<str>, usize),
    /// With the rest of the name that it must start with.
    Condition(Expression, Rc<[u8]>),
    Arguments(Expression),
    /// Up to and with this byte.
    Label(u8, Vec<u8>),
    CatchParameter(Vec<u8>),
    Site,
    Leave,
    Guard(usize),
    MoreBranches(usize),
    Body(usize),
    MoreBody(usize),
    Throw,
    Catch(Option<String>),
    MoreCatches,
}

fn text(text: impl Into<Rc<str>>) -> Goal {
    Goal::Text(text.into(), 0)
}

impl Readings {
    pub fn new(form: Arc<Form>, plan: Arc<Plan>) -> Self {
        let first = Reading { goals: vec![Goal::Site, text(&*form.segments[0])], ..Reading::default() };
        Self { form, plan, readings: vec![first] }
    }

    fn step(&self, readings: &[Reading], byte: u8) -> Vec<Reading> {
        let may_take =
            |reading: &&Reading| reading.next_byte().map_or(!reading.goals.is_empty(), |it| it == byte);
        let mut open: Vec<_> =
            readings.iter().filter(may_take).filter_map(|reading| self.read(reading.clone(), byte)).collect();
        let mut settled = Vec::new();
        while let Some(mut reading) = open.pop() {
            match reading.goals.last() {
                Some(Goal::Text(text, read)) if *read == text.len() => {
                    reading.goals.pop();
                    open.push(reading);
                }
                None
                | Some(
                    Goal::Text(..)
                    | Goal::Condition(..)
                    | Goal::Arguments(_)
                    | Goal::Label(..)
                    | Goal::CatchParameter(_),
                ) => settled.push(reading),
                Some(_) => self.expand(reading, &mut open),
            }
        }
        settled
    }

    fn read(&self, mut reading: Reading, byte: u8) -> Option<Reading> {
        let (locals, caught) = (&self.form.scopes[reading.site], reading.caught.clone());
        let scope = Scope { names: &self.form.names, locals, caught: caught.as_deref() };
        let is_wordy = |words: &[u8], others: &[u8]| {
            words.len() < LONGEST_WORDS && (byte.is_ascii_alphanumeric() || others.contains(&byte))
        };
        let is_done = match reading.goals.last_mut()? {
            Goal::Text(_, read) => {
                *read += 1;
                false
            }
            Goal::Arguments(arguments) => arguments.push(byte, scope).map(|()| arguments.is_closed())?,
            Goal::Condition(condition, subject) => {
                if let [_, rest @ ..] = &**subject {
                    *subject = rest.into();
                }
                condition.push(byte, scope)?;
                if condition.is_closed() {
                    let key = condition.key();
                    let is_tried = reading.conditions.is_empty() && self.plan.tried.contains(&key);
                    // Asking what the next statement asks would leave that one dead.
                    let next = self.form.sites[reading.site]
                        .next_condition
                        .as_ref()
                        .filter(|_| self.form.names.is_checked);
                    let is_next = next.is_some_and(|next| {
                        next.bytes().filter(|it| !it.is_ascii_whitespace()).eq(key.iter().copied())
                    });
                    let is_repeated = is_next || reading.conditions.iter().any(|it| **it == *key);
                    (!is_tried && (self.plan.is_open || !is_repeated))
                        .then(|| reading.conditions.push(key.into()))?;
                }
                condition.is_closed()
            }
            Goal::Label(end, words) if byte == *end => (!words.is_empty()).then_some(true)?,
            Goal::Label(_, words) => is_wordy(words, b"_.-'\"").then(|| words.push(byte)).map(|()| false)?,
            Goal::CatchParameter(words) if byte == b')' => {
                let (_, name) = str::from_utf8(words).ok()?.rsplit_once(' ')?;
                let name = Some(name).filter(|name| name.starts_with(char::is_alphabetic))?;
                reading.caught = Some(Rc::new(Name::new(name, Meaning::Value(Type::UNKNOWN))));
                true
            }
            Goal::CatchParameter(words) => {
                is_wordy(words, b"_. |").then(|| words.push(byte)).map(|()| false)?
            }
            _ => unreachable!("a settled reading has bytes to read"),
        };
        if is_done {
            reading.goals.pop();
        }
        Some(reading)
    }

    /// Replaces the next goal in each way that it can be met.
    fn expand(&self, mut reading: Reading, ways: &mut Vec<Reading>) {
        let goal = reading.goals.pop().expect("it has a goal");
        let line = |depth| self.line(&reading, depth);
        let mut way = |goals: Vec<Goal>| ways.push(reading.clone().then(goals));
        let has_room = self.plan.is_open && reading.throws < MOST_THROWS;
        match goal {
            Goal::Site => self.at_site(&reading, ways),
            Goal::Leave if self.owes_throw(&reading) => {}
            Goal::Leave => ways.push(self.leave(reading)),
            Goal::Guard(depth) => way(vec![
                text("if ("),
                Goal::Condition(Expression::condition(), self.subject(&reading, depth).as_bytes().into()),
                text(" {"),
                Goal::Body(depth + 1),
                line(depth),
                text("}"),
                Goal::MoreBranches(depth),
            ]),
            Goal::MoreBranches(depth) => {
                way(Vec::new());
                if has_room {
                    way(vec![text(" else "), Goal::Guard(depth)]);
                }
            }
            Goal::Body(depth) => {
                way(vec![line(depth), Goal::Throw]);
                if depth < DEEPEST && has_room {
                    way(vec![line(depth), Goal::Guard(depth), Goal::MoreBody(depth)]);
                }
            }
            Goal::MoreBody(depth) => {
                way(Vec::new());
                if has_room {
                    way(vec![Goal::Body(depth)]);
                }
            }
            Goal::Catch(class) => {
                let mut catching = reading.clone();
                let parameter = match class {
                    Some(class) => {
                        catching.caught = Some(Rc::new(self.form.caught.clone()));
                        text(format!("{class} {})", self.form.caught.text))
                    }
                    None => Goal::CatchParameter(Vec::new()),
                };
                let goals =
                    [text(" catch ("), parameter, text(" {"), line(1), Goal::Throw, line(0), text("}")];
                ways.push(catching.then([&goals[..], &[Goal::MoreCatches]].concat()));
            }
            Goal::MoreCatches => {
                if has_room {
                    way(vec![Goal::Catch(None)]);
                }
                ways.push(Reading { caught: None, ..reading });
            }
            Goal::Throw => {
                let missing = self.plan.types & !reading.thrown;
                let wanted = if missing != 0 { missing } else { u32::MAX };
                for thrower in
                    self.form.throwers.iter().filter(|it| self.plan.is_open || it.types & wanted != 0)
                {
                    let (throws, thrown) = (reading.throws + 1, reading.thrown | thrower.types);
                    ways.push(Reading { throws, thrown, ..reading.clone() }.then(vec![
                        text(format!("throw {}(", thrower.callee)),
                        Goal::Arguments(Expression::arguments(thrower.arities)),
                        text(";"),
                    ]));
                }
            }
            _ => unreachable!("it has bytes to read"),
        }
    }

    fn at_site(&self, reading: &Reading, ways: &mut Vec<Reading>) {
        let (form, site) = (&self.form, reading.site);
        let (duties, here) = (&self.plan.duties[reading.duties_done..], &form.sites[site]);
        if let Some((_, act)) =
            duties.first().filter(|(at, _)| *at <= site && form.sites[*at].block == here.block)
        {
            let is_in_reach = |(at, act): &(usize, Act)| {
                let is_put_off = *at <= site && *act == Act::Guard;
                is_put_off
                    || *at > site && form.sites[site + 1..=*at].iter().any(|later| later.block == here.block)
            };
            if self.plan.may_defer && here.precedes_early_exit && duties.iter().all(is_in_reach) {
                ways.push(reading.clone().then(vec![Goal::Leave]));
            }
            return self.act(Reading { duties_done: reading.duties_done + 1, ..reading.clone() }, act, ways);
        }
        if reading.open_try.is_none_or(|start| form.try_ends(start).any(|end| end > site)) {
            ways.push(reading.clone().then(vec![Goal::Leave]));
        }
        let has_room = reading.throws < MOST_THROWS;
        if self.plan.is_open {
            let closes = reading.open_try.is_some_and(|start| form.try_ends(start).any(|end| end == site));
            let opens = has_room && reading.open_try.is_none() && form.try_ends(site).next().is_some();
            let acts = Act::at(form.sites[site].kind).into_iter().filter(|_| has_room);
            for act in acts.chain(closes.then_some(Act::CloseTry(None))).chain(opens.then_some(Act::OpenTry))
            {
                self.act(reading.clone(), &act, ways);
            }
        } else if reading.spares_used < self.plan.spare_guards && self.has_just_guarded(reading) {
            self.act(Reading { spares_used: reading.spares_used + 1, ..reading.clone() }, &Act::Guard, ways);
        }
    }

    fn subject(&self, reading: &Reading, depth: usize) -> &str {
        let duty = self.plan.duties[..reading.duties_done].get(reading.conditions.len());
        let is_planned = depth == 0 && duty == Some(&(0, Act::Guard));
        self.plan.subjects.get(reading.conditions.len()).filter(|_| is_planned).map_or("", String::as_str)
    }

    fn has_just_guarded(&self, reading: &Reading) -> bool {
        reading.has_added_here
            && self.plan.duties[..reading.duties_done].last().is_some_and(|(_, act)| *act == Act::Guard)
    }

    fn owes_throw(&self, reading: &Reading) -> bool {
        reading.thrown == 0 && reading.open_try.is_none() && self.form.is_last_chance(reading.site)
    }

    fn act(&self, mut reading: Reading, act: &Act, ways: &mut Vec<Reading>) {
        let is_first = !std::mem::replace(&mut reading.has_added_here, true);
        if matches!(act, Act::CloseTry(_)) {
            reading.open_try = None;
        }
        let line = |depth| self.line(&reading, depth);
        let goals = match (act, self.form.sites[reading.site].kind) {
            (Act::Guard, _) => vec![line(0), Goal::Guard(0), Goal::Site],
            (Act::Throw, _)
                if reading
                    .open_try
                    .is_some_and(|start| self.form.try_ends(start).any(|it| it == reading.site)) =>
            {
                vec![line(0), Goal::Throw, Goal::Site]
            }
            (Act::Throw, _) => vec![line(0), Goal::Throw, Goal::Leave],
            (Act::Else, _) => vec![text(" else {"), Goal::Body(1), line(0), text("}"), Goal::Leave],
            (Act::ElseIf, _) => vec![text(" else "), Goal::Guard(0), Goal::Leave],
            (Act::Case | Act::Default, SiteKind::Case { has_arrows, needs_break, .. }) => {
                let ending = if needs_break && is_first { vec![line(1), text("break;")] } else { Vec::new() };
                let (end, next) = (
                    if has_arrows { b' ' } else { b':' },
                    if *act == Act::Case { Goal::Site } else { Goal::Leave },
                );
                let label = match act {
                    Act::Case => vec![line(0), text("case "), Goal::Label(end, Vec::new())],
                    _ => vec![line(0), text(format!("default{}", char::from(end)))],
                };
                [ending, label, vec![if has_arrows { text("-> ") } else { line(1) }, Goal::Throw, next]]
                    .concat()
            }
            (Act::Case | Act::Default, _) => unreachable!("a case is planned only in a switch"),
            (Act::Catch(class), _) => vec![Goal::Catch(class.clone()), Goal::Leave],
            (Act::OpenTry, _) => vec![line(0), text("try {"), Goal::Site],
            (Act::CloseTry(class), _) => vec![line(0), text("}"), Goal::Catch(class.clone()), Goal::Site],
        };
        if *act == Act::OpenTry {
            reading.open_try = Some(reading.site);
        }
        ways.push(reading.then(goals));
    }

    /// Goes on with the method's text up to the next site.
    fn leave(&self, mut reading: Reading) -> Reading {
        let Form { segments, sites, unit, .. } = &*self.form;
        let (site, mut segment) = (&sites[reading.site], segments[reading.site + 1].clone());
        let shares_line = !segment.split('\n').next().unwrap_or_default().trim().is_empty();
        if reading.has_added_here
            && shares_line
            && matches!(site.kind, SiteKind::Before | SiteKind::End { .. })
        {
            let outer = site.indent.strip_suffix(unit.as_str()).filter(|_| site.kind != SiteKind::Before);
            segment = format!("\n{}{}", outer.unwrap_or(&site.indent), segment.trim_start());
        }
        // The indentation of a text block is data.
        if reading.open_try.is_some() && !segment.contains(r#"""""#) {
            segment = segment.replace('\n', &format!("\n{unit}")).replace(&format!("\n{unit}\n"), "\n\n");
        }
        reading.has_added_here = false;
        if reading.site + 1 == sites.len() {
            return reading.then(vec![text(segment)]);
        }
        reading.site += 1;
        reading.then(vec![text(segment), Goal::Site])
    }

    fn line(&self, reading: &Reading, depth: usize) -> Goal {
        let deeper = self.form.unit.repeat(depth + usize::from(reading.open_try.is_some()));
        text(format!("\n{}{deeper}", self.form.sites[reading.site].indent))
    }
}

impl Reading {
    fn then(mut self, goals: Vec<Goal>) -> Self {
        self.goals.extend(goals.into_iter().rev());
        self
    }

    /// If only one can come.
    fn next_byte(&self) -> Option<u8> {
        match self.goals.last()? {
            Goal::Text(text, read) => Some(text.as_bytes()[*read]),
            Goal::Condition(_, subject) => subject.first().copied(),
            _ => None,
        }
    }
}

impl Cursor for Readings {
    fn after(&self, bytes: &[u8]) -> Option<Box<dyn Cursor>> {
        let Some((&first, rest)) = bytes.split_first() else { return Some(Box::new(self.clone())) };
        let mut readings = self.step(&self.readings, first);
        for &byte in rest {
            readings = self.step(&readings, byte);
        }
        (!readings.is_empty())
            .then(|| Box::new(Self { form: self.form.clone(), plan: self.plan.clone(), readings }) as _)
    }

    fn forced(&self) -> Vec<u8> {
        let (mut readings, mut forced) = (self.readings.clone(), Vec::new());
        while let Some(byte) = readings.first().and_then(Reading::next_byte)
            && readings.iter().all(|reading| reading.next_byte() == Some(byte))
        {
            forced.push(byte);
            readings = self.step(&readings, byte);
        }
        forced
    }

    fn is_end(&self) -> bool {
        self.readings.iter().any(|reading| reading.goals.is_empty())
    }
}
