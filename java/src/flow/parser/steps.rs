//! Skips over headers and simple statements, whose expressions need not be whole.

use std::ops::Range;

use super::{Parsed, Parser, Step, Token, parses};

/// Outside brackets, these never stand within a statement.
const STARTERS: [&str; 14] = [
    "assert", "break", "case", "catch", "continue", "default", "do", "else", "finally", "for", "if",
    "return", "throw", "try",
];
const TYPES: [&str; 4] = ["class", "enum", "interface", "record"];

impl Parser<'_> {
    /// A keyword and its parentheses.
    pub(super) fn header(&mut self) -> Step {
        let start = self.at;
        self.at += 1;
        self.skip_parentheses();
        self.check(start..self.at, " {}");
        Step { tokens: start..self.at, switches: Vec::new() }
    }

    pub(super) fn skip_parentheses(&mut self) {
        let (mut depth, line) = (isize::from(self.take("(")), self.last().line);
        while depth > 0 && self.at < self.end {
            let opens_body = self.next().text == "{" && !matches!(self.last().text, "->" | "]");
            if opens_body && self.open_parentheses > 0 {
                self.open_parentheses -= depth;
                return self.assume(line, "a `)` is missing");
            }
            depth += isize::from(self.next().text == "(") - isize::from(self.next().text == ")");
            self.at += 1;
        }
    }

    pub(super) fn resources(&mut self) -> Vec<Step> {
        let first = self.at + 1;
        let (mut start, mut depth, mut steps) = (first, 0, Vec::new());
        self.skip_parentheses();
        for place in first..self.at {
            let text = self.code.tokens[place].text;
            depth += isize::from(text == "(") - isize::from(text == ")");
            if depth < 0 || depth == 0 && text == ";" {
                steps.extend((start < place).then(|| Step { tokens: start..place, switches: Vec::new() }));
                start = place + 1;
            }
        }
        steps
    }

    pub(super) fn case_label(&mut self) -> Range<usize> {
        let (start, mut depth, mut questions) = (self.at, 0, 0);
        self.at += 1;
        loop {
            let next = self.next();
            match next.text {
                "(" | "<" => depth += 1,
                ")" | ">" => depth -= 1,
                "?" if depth <= 0 => questions += 1,
                ":" if questions > 0 => questions -= 1,
                "" | ":" | "->" | ";" | "{" | "}" => break,
                _ if self.is_broken && next.starts_line && self.last().can_end_expression() => break,
                _ => {}
            }
            self.at += 1;
        }
        start..self.at
    }

    pub(super) fn simple(&mut self) -> Parsed<Step> {
        let (start, first) = (self.at, self.next());
        let (mut open, mut switches) = (Vec::new(), Vec::new());
        let (mut is_in_lambda, mut declares_type) = (false, false);
        while self.take("@") {
            while self.next().is_name() && self.ahead(1).text == "." {
                self.at += 2;
            }
            self.at = self.end.min(self.at + 1);
            self.skip_parentheses();
        }
        let own = self.at;
        while self.at < self.end {
            let next = self.next();
            let is_unopened = next.text == "}" && !open.contains(&"{") && self.open_braces < 0;
            if is_unopened && matches!(self.ahead(1).text, ";" | ")" | ",") {
                self.open_braces += 1;
            } else if self.at > own && self.ends_before(next, first, &open) {
                break;
            }
            match next.text {
                ";" if !open.contains(&"{") => break,
                "switch" if !is_in_lambda && !open.contains(&"{") => {
                    switches.push(self.switch(true)?);
                    continue;
                }
                "->" => is_in_lambda = true,
                "(" | "[" | "{" => open.push(next.text),
                ")" | "]" | "}" => {
                    let opener = ["(", "[", "{"][")]}".find(next.text).unwrap_or(0)];
                    let closed =
                        open.split_off(open.iter().rposition(|it| *it == opener).unwrap_or(open.len()));
                    self.open_braces -= closed.iter().skip(1).filter(|it| **it == "{").count() as isize;
                }
                word if open.is_empty() && TYPES.contains(&word) => {
                    declares_type |=
                        self.last().text != "." && self.ahead(1).is_name() && self.ahead(2).text != "=";
                }
                _ => {}
            }
            self.at += 1;
            if declares_type && next.text == "}" && open.is_empty() {
                return Ok(Step { tokens: start..self.at, switches });
            }
        }
        self.open_braces -= open.iter().filter(|it| **it == "{").count() as isize;
        let is_ended = self.end_statement();
        if switches.is_empty() {
            self.check(start..self.at, if is_ended { "" } else { ";" });
        }
        Ok(Step { tokens: start..self.at, switches })
    }

    /// Whether the statement that began with `first` ends here though it has had no `;`.
    fn ends_before(&self, next: Token, first: Token, open: &[&str]) -> bool {
        let is_back_at_margin = self.is_broken && next.starts_line && next.indent <= first.indent;
        if open.contains(&"{") {
            let is_own_closer = next.indent == first.indent && matches!(next.text, "}" | ")" | "{");
            return self.open_braces > 0 && is_back_at_margin && !is_own_closer;
        }
        let can_start = next.is_name()
            || matches!(next.text, "++" | "--" | "(" | "@" | "new" | "switch" | "synchronized");
        let can_end =
            self.last().can_end_expression() || matches!(self.last().text, "break" | "continue" | "return");
        next.text == "}"
            || next.text == "while"
            || STARTERS.contains(&next.text)
            || is_back_at_margin && can_start && can_end && (open.is_empty() || self.open_parentheses > 0)
    }

    pub(super) fn end_statement(&mut self) -> bool {
        let is_there = self.take(";");
        if !is_there {
            self.assume(self.last().line, "a `;` is missing");
        }
        is_there
    }

    fn check(&mut self, tokens: Range<usize>, ending: &str) {
        if self.is_broken && !parses(&(self.code.words(tokens.clone()) + ending)) {
            let line = self.code.tokens[tokens.start].line;
            self.assume(line, "this lacks an operator or the like, which does not change the flow");
        }
    }
}
