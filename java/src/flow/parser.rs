//! Tokens to statements. It always gets to the end, and notes what it had to assume on the way.

mod blocks;
mod steps;

use super::lexer::Token;
use super::syntax::{Case, Catch, Jump, Statement, Step, Switch};
use super::{Assumption, Code, Header, Reading, TooDeep};
use crate::source::{Source, simple_name};

pub(super) const MAX_DEPTH: usize = 200;

type Parsed<T> = Result<T, TooDeep>;

pub(super) struct Parser<'a> {
    code: &'a Code<'a>,
    method: Option<&'a Header>,
    at: usize,
    end: usize,
    depth: usize,
    reading: Reading,
    /// Only then may indentation end a statement or a block.
    is_broken: bool,
    /// Openers less closers, of those that are not yet accounted for.
    open_braces: isize,
    open_parentheses: isize,
    /// The indentation of each `if` without braces that the current statement is in.
    bare_ifs: Vec<usize>,
    pub assumptions: Vec<Assumption>,
}

impl<'a> Parser<'a> {
    pub fn new(code: &'a Code<'a>, method: Option<&'a Header>, reading: Reading) -> Self {
        let (at, end) = method.map_or((0, code.tokens.len()), |method| (method.body, method.tokens.end));
        let count = |text| code.tokens[at..end].iter().filter(|token| token.text == text).count() as isize;
        let (open_braces, open_parentheses) = (count("{") - count("}"), count("(") - count(")"));
        Self {
            code,
            method,
            at,
            end,
            depth: 0,
            reading,
            is_broken: !code.is_well_formed && (open_braces != 0 || !parses(&code.words(at..end))),
            open_braces,
            open_parentheses,
            bare_ifs: Vec::new(),
            assumptions: Vec::new(),
        }
    }

    pub fn all(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        if let Some(method) = self.method {
            statements.push(self.required_block(self.code.tokens[method.tokens.start])?);
        }
        while self.at < self.end {
            statements.push(self.statement()?);
        }
        Ok(statements)
    }

    /// Past the end it is an empty token.
    fn ahead(&self, count: usize) -> Token<'a> {
        self.code.tokens[..self.end].get(self.at + count).copied().unwrap_or_default()
    }

    fn next(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn last(&self) -> Token<'a> {
        self.code.tokens.get(self.at.wrapping_sub(1)).copied().unwrap_or_default()
    }

    fn take(&mut self, text: &str) -> bool {
        let is_there = self.next().text == text;
        self.at += usize::from(is_there);
        is_there
    }

    fn assume(&mut self, line: usize, text: impl Into<String>) {
        self.assumptions.push(Assumption { line, text: text.into() });
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let (first, second) = (self.next(), self.ahead(1));
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(TooDeep { line: first.line });
        }
        let statement = match first.text {
            "" | ";" => {
                self.take(";");
                Statement::Block(Vec::new())
            }
            "{" => self.required_block(first)?,
            "if" => self.conditional()?,
            "for" | "while" => self.loop_with_header()?,
            "do" => self.do_while()?,
            "switch" => Statement::Switch(self.switch(false)?),
            "try" => self.attempt()?,
            "synchronized" => {
                Statement::Block(vec![Statement::Simple(self.header()), self.required_block(first)?])
            }
            "}" | ")" | "]" | "else" | "catch" | "finally" | "case" | "default" => {
                self.assume(first.line, format!("this `{}` belongs to nothing, and is left out", first.text));
                self.at += 1;
                self.skip_parentheses();
                Statement::Block(Vec::new())
            }
            label if first.is_name() && second.text == ":" => {
                self.at += 2;
                Statement::Labelled(label.to_owned(), Box::new(self.statement()?))
            }
            _ => {
                let (jump, step) = (self.jump(), self.simple()?);
                match jump {
                    Some(jump) => Statement::Jump(step, jump),
                    None => Statement::Simple(step),
                }
            }
        };
        self.depth -= 1;
        Ok(statement)
    }

    fn jump(&self) -> Option<Jump> {
        let (first, second) = (self.next(), self.ahead(1));
        let label =
            (second.is_name() && !(self.is_broken && second.starts_line)).then(|| second.text.to_owned());
        Some(match first.text {
            "return" => Jump::Return,
            "break" => Jump::Break(label),
            "continue" => Jump::Continue(label),
            "yield" if !matches!(second.text, "=" | "." | "[") => Jump::Yield,
            "throw" => {
                let name =
                    (2..).map(|count| self.ahead(count)).take_while(|it| it.is_name() || it.text == ".");
                Jump::Throw(name.last().filter(|_| second.text == "new").map(|it| it.text.to_owned()))
            }
            _ => return None,
        })
    }

    fn conditional(&mut self) -> Parsed<Statement> {
        let mut branches = Vec::new();
        loop {
            let keyword = self.next();
            let condition = self.header();
            let is_bare = self.next().text != "{";
            self.bare_ifs.extend(is_bare.then_some(keyword.indent));
            branches.push((condition, self.body(keyword)?));
            self.bare_ifs.truncate(self.bare_ifs.len() - usize::from(is_bare));

            let other = self.next();
            let is_outdented = other.starts_line && other.indent < keyword.indent;
            if other.text != "else" || is_outdented && self.open_braces > 0 {
                return Ok(Statement::If(branches, None));
            }
            let is_outer = is_outdented && self.bare_ifs.contains(&other.indent);
            if is_outer && self.reading == Reading::Intended {
                self.assume(other.line, "this `else` belongs to the `if` that it is lined up with");
                return Ok(Statement::If(branches, None));
            }
            self.at += 1;
            if self.next().text != "if" || self.next().starts_line && self.next().indent > other.indent {
                return Ok(Statement::If(branches, Some(Box::new(self.body(other)?))));
            }
        }
    }

    fn loop_with_header(&mut self) -> Parsed<Statement> {
        let keyword = self.next();
        let header = self.header();
        let is_endless = self.is_endless(&header);
        Ok(Statement::Loop { header, body: Box::new(self.body(keyword)?), tests_first: true, is_endless })
    }

    fn do_while(&mut self) -> Parsed<Statement> {
        let keyword = self.next();
        self.at += 1;
        let body = self.body(keyword)?;
        if self.next().text != "while" {
            self.assume(keyword.line, "this `do` has no `while`, and runs once");
            return Ok(body);
        }
        let header = self.header();
        self.end_statement();
        Ok(Statement::Loop {
            is_endless: self.is_endless(&header),
            header,
            body: Box::new(body),
            tests_first: false,
        })
    }

    fn is_endless(&self, header: &Step) -> bool {
        let words: String = self.code.tokens[header.tokens.clone()].iter().map(|token| token.text).collect();
        words == "while(true)" || words == "for(;)" || words.contains(";;") || words.contains(";true;")
    }

    fn switch(&mut self, is_expression: bool) -> Parsed<Switch> {
        let (keyword, header) = (self.next(), self.header().tokens);
        let (start, mut cases, mut is_exhaustive) = (self.at, Vec::<Case>::new(), is_expression);
        self.open(keyword);
        while !self.closes(keyword, None) {
            if !matches!(self.next().text, "case" | "default") {
                let statement = self.statement()?;
                if let Some(case) = cases.last_mut() {
                    case.body.push(statement);
                }
                continue;
            }
            let label = self.case_label();
            let words = &self.code.tokens[label.clone()];
            // The compiler sees to it that patterns leave nothing out.
            let is_pattern = words.windows(2).any(|pair| pair[0].can_end_expression() && pair[1].is_name());
            is_exhaustive |= is_pattern || words.iter().any(|word| matches!(word.text, "default" | "null"));
            let falls_through = !self.take("->");
            self.take(":");
            let body = if falls_through { Vec::new() } else { vec![self.statement()?] };
            cases.push(Case { label: self.code.words(label), body, falls_through });
        }
        Ok(Switch { header, block: start..self.at, cases, is_exhaustive })
    }

    fn attempt(&mut self) -> Parsed<Statement> {
        let keyword = self.next();
        self.at += 1;
        let resources = self.resources();
        let (body, mut catches) = (Box::new(self.required_block(keyword)?), Vec::new());
        while self.next().text == "catch" {
            let (keyword, header) = (self.next(), self.at + 1);
            self.at += 1;
            self.skip_parentheses();
            let inside = self.code.tokens.get(header + 1..self.at.saturating_sub(2)).unwrap_or_default();
            let types = inside.split(|token| token.text == "|").filter_map(<[_]>::last);
            let types = types.map(|token| simple_name(token.text).to_owned()).collect();
            catches.push(Catch { types, body: self.required_block(keyword)? });
        }
        let keyword = self.next();
        let finally = self.take("finally").then(|| self.required_block(keyword)).transpose()?.map(Box::new);
        Ok(Statement::Try { resources, body, catches, finally })
    }
}

fn parses(statements: &str) -> bool {
    Source::parse_members(&format!(
        "A() {{ {} }}",
        statements.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(statements)
    ))
    .first_syntax_error()
    .is_none()
}
