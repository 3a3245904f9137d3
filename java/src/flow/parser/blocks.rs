//! Where a block starts and ends, by its braces if they can be trusted, and else by its indentation.

use super::{Parsed, Parser, Reading, Statement, Token};

impl Parser<'_> {
    /// What the header that began with `keyword` controls.
    pub(super) fn body(&mut self, keyword: Token) -> Parsed<Statement> {
        let (first, second) = (self.next(), self.ahead(1));
        let is_under = |token: Token| token.starts_line && token.indent > keyword.indent;
        let is_intended = self.reading == Reading::Intended;
        if first.text == ";" && !first.starts_line && is_intended && (second.text == "{" || is_under(second))
        {
            self.assume(first.line, format!("the `;` after this `{}` is a slip", keyword.text));
            self.at += 1;
        }
        let first = self.next();
        if first.text == "{" || self.open_braces < 0 && self.has_closer_lined_up(keyword) {
            return self.required_block(keyword);
        }
        let mut statements = vec![self.statement()?];
        let goes_on = |token: Token| {
            token.starts_line
                && token.indent == first.indent
                && !matches!(token.text, "}" | "else" | "case" | "default")
        };
        while is_intended && is_under(first) && goes_on(self.next()) {
            statements.push(self.statement()?);
        }
        if statements.len() > 1 {
            let last = self.last().line;
            self.assume(
                keyword.line,
                format!("this `{}` lacks braces around lines {} to {last}", keyword.text, first.line),
            );
        }
        Ok(Statement::Block(statements))
    }

    pub(super) fn required_block(&mut self, keyword: Token) -> Parsed<Statement> {
        self.open(keyword);
        let (first, mut statements) = (self.next(), Vec::new());
        let outer_ifs = std::mem::take(&mut self.bare_ifs);
        while !self.closes(keyword, Some(first)) {
            statements.push(self.statement()?);
        }
        self.bare_ifs = outer_ifs;
        Ok(Statement::Block(statements))
    }

    pub(super) fn open(&mut self, keyword: Token) {
        if !self.take("{") {
            self.open_braces += 1;
            self.assume(self.last().line, format!("a `{{` is missing after this `{}`", keyword.text));
        }
    }

    /// Takes the end of the block, if that is next. `first` is the block's first token, unless it is a switch's.
    pub(super) fn closes(&mut self, keyword: Token, first: Option<Token>) -> bool {
        let next = self.next();
        let is_label = matches!(next.text, "case" | "default");
        let is_left_of_body = match first {
            // Where `} else` has lost its brace, a space is left before the word.
            Some(first) if first.starts_line && first.indent > keyword.indent => {
                next.indent < first.indent && next.indent <= keyword.indent + 1
            }
            // An empty block, or code without indentation.
            Some(first) => first.start == next.start && next.indent <= keyword.indent && self.is_indented(),
            None => next.indent <= keyword.indent && !is_label && self.is_indented(),
        };
        let is_outside = match next.text {
            "" => true,
            "else" | "catch" | "finally" => self.open_braces > 0,
            "}" => self.open_braces > 0 && next.starts_line && next.indent < keyword.indent,
            _ => self.open_braces > 0 && (next.starts_line && is_left_of_body || is_label && first.is_some()),
        };
        if is_outside {
            self.open_braces -= 1;
            let text = format!("a `}}` is missing after this line, for the block of line {}", keyword.line);
            self.assume(self.last().line, text);
        }
        is_outside || self.take("}")
    }

    fn is_indented(&self) -> bool {
        self.code.tokens[..self.at].iter().rev().any(|token| token.indent != self.next().indent)
    }

    /// Whether the next line that is not under `keyword` starts with a `}` right below it, which no `{` there opens.
    fn has_closer_lined_up(&self, keyword: Token) -> bool {
        let rest = &self.code.tokens[self.at..self.end];
        let outside = rest.iter().find(|token| token.starts_line && token.indent <= keyword.indent);
        self.next().starts_line
            && outside.is_some_and(|token| token.text == "}" && token.indent == keyword.indent)
    }
}
